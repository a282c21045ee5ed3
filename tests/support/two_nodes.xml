<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x21" complete_nodeset="0x21" allowed_cpuset="0x3" allowed_nodeset="0x21" gp_index="1">
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="2">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="3" local_memory="1073741824"/>
      <object type="Core" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="4">
        <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" gp_index="5"/>
      </object>
      <object type="PCIDev" gp_index="6" pci_busid="0000:a1:00.0" pci_type="0302 [10de:2330] [0000:0000] a1" pci_link_speed="0.000000"/>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x20" complete_nodeset="0x20" gp_index="7">
      <object type="NUMANode" os_index="5" cpuset="0x2" complete_cpuset="0x2" nodeset="0x20" complete_nodeset="0x20" gp_index="8" local_memory="1073741824"/>
      <object type="Core" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x20" complete_nodeset="0x20" gp_index="9">
        <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x20" complete_nodeset="0x20" gp_index="10"/>
      </object>
      <object type="PCIDev" gp_index="11" pci_busid="0000:a0:00.0" pci_type="0302 [10de:2330] [0000:0000] a1" pci_link_speed="0.000000"/>
    </object>
  </object>
  <distances2 type="NUMANode" nbobjs="2" kind="5" indexing="os">
    <indexes length="4">0 5 </indexes>
    <u64values length="12">10 32 32 10 </u64values>
  </distances2>
</topology>
