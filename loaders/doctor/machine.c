#include "loaders/doctor/machine.h"

#include "loaders/base/support.h"
#include "loaders/devices/device.h"
#include "loaders/formats/formats.h"
#include "loaders/io/cufile.h"

#include <stdio.h>

#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/"

/* What a scanf format finds in a file of the kernel's, or nil. */
static void add_scanned(struct record *record, const char *key, const char *path,
                        const char *format) {
    char line[256] = "";
    char text[64] = "";
    FILE *file = fopen(path, "re");
    if (file && fgets(line + 1, sizeof line - 1, file))
        line[0] = ' '; /* so that there is something to pass over */
    if (file)
        fclose(file);
    sscanf(line, format, text);
    builder_add_text(record, key, text);
}

static void add_version(struct record *record, const char *key, int version) {
    char text[32] = "";
    if (version)
        snprintf(text, sizeof text, "%d.%d", version / 1000, version % 1000 / 10);
    builder_add_text(record, key, text);
}

static void add_gpu(struct record *gpus, struct site site) {
    struct record gpu = {0};
    char name[256] = "";
    char address[32] = "";
    size_t bytes = 0;
    site.gpu->name(name, sizeof name, site.device);
    site.gpu->pci_address(address, sizeof address, site.device);
    site.gpu->capacity(&bytes, site.device);
    BUILDER_ADD(&gpu, "name", name);
    BUILDER_ADD(&gpu, "bytes", bytes);
    BUILDER_ADD(&gpu, "pci_address", address);
    BUILDER_ADD(&gpu, "node", device_node(site));
    builder_nest(gpus, NULL, &gpu);
}

static void add_cuda(struct record *report) {
    struct record cuda = {0};
    struct record gpus = {.is_list = true};
    struct site site = {0};
    int count = 0;
    builder_add_text(&cuda, "problem", gpus_find(&site.gpu, &count) ? rchan_error() : NULL);
    add_scanned(&cuda, "driver", "/sys/module/nvidia/version", "%63s");
    add_version(&cuda, "version", count ? site.gpu->cuda_version() : 0);
    for (; site.device < count; site.device++)
        add_gpu(&gpus, site);
    builder_nest(&cuda, "gpus", &gpus);
    builder_nest(report, "cuda", &cuda);
}

static void add_cufile(struct record *report) {
    struct record cufile = {0};
    int version = 0;
    const char *problem = cufile_version(&version);
    builder_add_text(&cufile, "problem", problem);
    add_version(&cufile, "version", version);
    builder_add_text(&cufile, "nvidia_fs", cufile_module().version);
    builder_add_text(&cufile, "stats_problem", problem ? NULL : cufile_check_stats());
    builder_nest(report, "cufile", &cufile);
}

static void add_nodes(struct record *report) {
    struct record nodes = {.is_list = true};
    const rchan_topology *topology = NULL;
    for (int i = 0; !rchan_topology_get(&topology) && i < topology->node_count; i++) {
        struct record node = {0};
        int cores = 0;
        for (int core = 0; core < topology->core_count; core++)
            cores += topology->cores[core].node == i;
        BUILDER_ADD(&node, "cores", cores);
        BUILDER_ADD(&node, "bytes", topology->nodes[i].bytes);
        builder_nest(&nodes, NULL, &node);
    }
    builder_nest(report, "nodes", &nodes);
}

static void add_huge_pages(struct record *report) {
    struct record pages = {0};
    add_scanned(&pages, "private", HUGE_PAGES "enabled", "%*[^[][%63[^]]");
    add_scanned(&pages, "shared", HUGE_PAGES "shmem_enabled", "%*[^[][%63[^]]");
    builder_nest(report, "huge_pages", &pages);
}

static void add_formats(struct record *report) {
    struct record formats = {0};
    for (const struct format *format = formats_first(); format; format = format->next)
        BUILDER_ADD(&formats, format->table->name,
               format_load(&(const rchan_format *){NULL}, format) ? rchan_error() : "built");
    builder_nest(report, "formats", &formats);
}

void machine_describe(struct record *report) {
    add_cuda(report);
    add_cufile(report);
    add_nodes(report);
    add_huge_pages(report);
    add_formats(report);
}
