<abi-corpus version='2.1'>
  <elf-variable-symbols>
    <elf-symbol name='to_rchan_addprocs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_any_worker' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_array_data' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_array_dtype' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_array_mutable' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_array_nbytes' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_array_ndim' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_array_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_array_shape' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_bind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_bytes_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_cancelled' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_channel_named' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_channel_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_close' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_close_after' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_connect' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_custom_channel_new_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_dataset_export' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_dataset_map' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_dataset_read' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_dataset_reduce' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_dataset_report' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_dataset_tile' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_distributed_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_doctor' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_dtype_parse' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_error' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_everywhere_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_everywhere_with' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_fail' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_fetch_key_outs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_fetch_outs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_file_counters' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_file_fallback' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_file_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_file_read' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_file_read_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_file_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_future_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_gc_holders' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_gc_owned' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_gc_settle' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_handle_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_indexpids' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_init' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_io_option_parse' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_io_path_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_io_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_isready' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_isready_key_item' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_join' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_launch_run' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_launcher_register' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_attempt' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_done' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_keep' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_limit' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_reply_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_set_aside' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_take' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_take_many' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lease_value' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_list_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_load' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_load_check' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_localindices' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_lookup' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_map_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_memory_available' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_myid' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_notices' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_object_call_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_object_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_object_state' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_owner' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pack_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pmap' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_add' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_put' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_remote_do_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_remotecall_fetch_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_remotecall_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_remotecall_wait_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_state' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_take' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_pool_workers' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_process_describe' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_process_is_local' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_procs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_publish' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_put_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_put_many' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_register' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_register_channel_type' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_register_format' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_register_tile_function' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_release_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_remote_do_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_remotecall_fetch_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_remotecall_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_remotecall_wait_items' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_retain' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_rmprocs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_run_on_node' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_sdata' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_segment_map' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_segment_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_segment_populate' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_segment_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_select' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_set_cancellable' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_set_capacity' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_set_interrupt' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_set_label' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_dtype' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_length' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_locate' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_nbytes' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_ndim' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_procs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shared_array_shape' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_shutdown' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_snapshot' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_source_layout' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_source_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_source_open_with' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_source_shards' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_source_warning' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_span_begin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_span_end' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_status_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_take_key_outs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_take_many' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_take_outs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_text_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_tile_export' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_topology_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_traffic_so_far' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_unpack_outs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_unpublish' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_value_at_outs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_value_bytes' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_value_get_outs' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_value_json' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_value_key' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_value_kind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_value_length' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_wait_key_item' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_watch_new' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_workers' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='to_rchan_write_shards' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='&lt;stdin&gt;' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='128' id='ac1fa8c0'>
      <subrange length='16' type-id='f0981eeb' id='848d0938'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='2048' id='d1617432'>
      <subrange length='256' type-id='f0981eeb' id='36e5b9fa'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='320' id='36c46961'>
      <subrange length='40' type-id='f0981eeb' id='8f80b239'/>
    </array-type-def>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <enum-decl name='rchan_destination' id='7b51d811'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_INTO_TILES' value='0'/>
      <enumerator name='RCHAN_INTO_ARRAY' value='1'/>
      <enumerator name='RCHAN_INTO_NONE' value='2'/>
    </enum-decl>
    <enum-decl name='rchan_device' id='847f0431'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_DEVICE_AUTO' value='0'/>
      <enumerator name='RCHAN_DEVICE_CPU' value='1'/>
      <enumerator name='RCHAN_DEVICE_GPU' value='2'/>
    </enum-decl>
    <enum-decl name='rchan_event' id='d7512689'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_EVENT_JOINED' value='0'/>
      <enumerator name='RCHAN_EVENT_LEFT' value='1'/>
      <enumerator name='RCHAN_EVENT_DIED' value='2'/>
    </enum-decl>
    <enum-decl name='rchan_io_mode' id='99a65c8f'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_MODE_DEFAULT' value='0'/>
      <enumerator name='RCHAN_MODE_OFF' value='1'/>
      <enumerator name='RCHAN_MODE_ON' value='2'/>
      <enumerator name='RCHAN_MODE_AUTO' value='3'/>
    </enum-decl>
    <enum-decl name='rchan_io_path' id='ba43790b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_PATH_POSIX_BUFFERED' value='0'/>
      <enumerator name='RCHAN_PATH_POSIX_DIRECT' value='1'/>
      <enumerator name='RCHAN_PATH_CUFILE_DIRECT' value='2'/>
      <enumerator name='RCHAN_PATH_CUFILE_COMPAT' value='3'/>
      <enumerator name='RCHAN_PATH_CUFILE_UNKNOWN' value='4'/>
    </enum-decl>
    <enum-decl name='rchan_kind' id='49c0db11'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_KIND_NIL' value='0'/>
      <enumerator name='RCHAN_KIND_BOOL' value='1'/>
      <enumerator name='RCHAN_KIND_INT' value='2'/>
      <enumerator name='RCHAN_KIND_FLOAT' value='3'/>
      <enumerator name='RCHAN_KIND_TEXT' value='4'/>
      <enumerator name='RCHAN_KIND_BYTES' value='5'/>
      <enumerator name='RCHAN_KIND_LIST' value='6'/>
      <enumerator name='RCHAN_KIND_MAP' value='7'/>
      <enumerator name='RCHAN_KIND_ARRAY' value='8'/>
      <enumerator name='RCHAN_KIND_SEGMENT' value='9'/>
      <enumerator name='RCHAN_KIND_CHANNEL' value='10'/>
      <enumerator name='RCHAN_KIND_FUTURE' value='11'/>
      <enumerator name='RCHAN_KIND_OBJECT' value='12'/>
      <enumerator name='RCHAN_KIND_POOL' value='13'/>
      <enumerator name='RCHAN_KIND_SHARED_ARRAY' value='14'/>
    </enum-decl>
    <enum-decl name='rchan_pages' id='7ba0c2d9'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_PAGES_FIRST_TOUCH' value='0'/>
      <enumerator name='RCHAN_PAGES_INTERLEAVED' value='1'/>
      <enumerator name='RCHAN_PAGES_BOUND' value='2'/>
    </enum-decl>
    <enum-decl name='rchan_pin' id='a22bb932'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_PIN_NONE' value='0'/>
      <enumerator name='RCHAN_PIN_CORES' value='1'/>
      <enumerator name='RCHAN_PIN_NODES' value='2'/>
    </enum-decl>
    <enum-decl name='rchan_status' id='b40ced0d'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_OK' value='0'/>
      <enumerator name='RCHAN_TIMEOUT' value='1'/>
      <enumerator name='RCHAN_CLOSED' value='2'/>
      <enumerator name='RCHAN_FAILED' value='3'/>
      <enumerator name='RCHAN_DIED' value='4'/>
      <enumerator name='RCHAN_TYPE' value='5'/>
      <enumerator name='RCHAN_INVALID' value='6'/>
      <enumerator name='RCHAN_NOT_FOUND' value='7'/>
      <enumerator name='RCHAN_LIMIT' value='8'/>
      <enumerator name='RCHAN_NO_MEMORY' value='9'/>
      <enumerator name='RCHAN_IO' value='10'/>
      <enumerator name='RCHAN_UNSUPPORTED' value='11'/>
      <enumerator name='RCHAN_CANCELLED' value='12'/>
    </enum-decl>
    <enum-decl name='rchan_tag' id='6fefe929'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='RCHAN_TAG_NONE' value='0'/>
      <enumerator name='RCHAN_TAG_BOOL' value='1'/>
      <enumerator name='RCHAN_TAG_INT8' value='2'/>
      <enumerator name='RCHAN_TAG_INT16' value='3'/>
      <enumerator name='RCHAN_TAG_INT32' value='4'/>
      <enumerator name='RCHAN_TAG_INT64' value='5'/>
      <enumerator name='RCHAN_TAG_UINT8' value='6'/>
      <enumerator name='RCHAN_TAG_UINT16' value='7'/>
      <enumerator name='RCHAN_TAG_UINT32' value='8'/>
      <enumerator name='RCHAN_TAG_UINT64' value='9'/>
      <enumerator name='RCHAN_TAG_FLOAT' value='10'/>
      <enumerator name='RCHAN_TAG_DOUBLE' value='11'/>
      <enumerator name='RCHAN_TAG_TEXT' value='12'/>
      <enumerator name='RCHAN_TAG_VALUE' value='13'/>
      <enumerator name='RCHAN_TAG_ARRAY' value='14'/>
      <enumerator name='RCHAN_TAG_SEGMENT' value='15'/>
      <enumerator name='RCHAN_TAG_CHANNEL' value='16'/>
      <enumerator name='RCHAN_TAG_FUTURE' value='17'/>
      <enumerator name='RCHAN_TAG_OBJECT' value='18'/>
      <enumerator name='RCHAN_TAG_POOL' value='19'/>
      <enumerator name='RCHAN_TAG_SHARED_ARRAY' value='20'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='4096' id='03ad3b59'>
      <subrange length='64' type-id='f0981eeb' id='b10be967'/>
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='rchan_channel_type' size-in-bits='512' is-struct='yes' visibility='default' id='157b6e56'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='create' type-id='3f58cbe7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='destroy' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='put' type-id='70e02204' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='take' type-id='70e02204' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='fetch' type-id='70e02204' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='wait' type-id='70e02204' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='isready' type-id='70e02204' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_core' size-in-bits='128' is-struct='yes' visibility='default' id='2d45074d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='node' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='cpu_count' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='cpus' type-id='6d60f45d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_dtype' size-in-bits='768' is-struct='yes' visibility='default' id='71658b0a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='a84c031d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='8'>
        <var-decl name='swapped' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='36c46961' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='type_string' type-id='36c46961' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_entry' size-in-bits='192' is-struct='yes' visibility='default' id='8e058a42'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='item' type-id='1a56e100' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_everywhere_options' size-in-bits='320' is-struct='yes' visibility='default' id='3c7480b1'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ids' type-id='6d60f45d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='replay' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='on_error' type-id='a8675082' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_format' size-in-bits='512' is-struct='yes' visibility='default' id='8e30e3e9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='suffixes' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='recognise' type-id='f3100429' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='open' type-id='05b4b67a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='close' type-id='c14788b0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='list' type-id='32734f84' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='describe' type-id='6d111ed1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='read' type-id='a43843b6' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_gpu' size-in-bits='160' is-struct='yes' visibility='default' id='c26988f0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='pci_address' type-id='ac1fa8c0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='node' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_host' size-in-bits='192' is-struct='yes' visibility='default' id='42a49c94'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='user' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='port' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='workers' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_io_counters' size-in-bits='640' is-struct='yes' visibility='default' id='689cb42e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='operations' type-id='81c40843' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bytes' type-id='81c40843' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_io_options' size-in-bits='384' is-struct='yes' visibility='default' id='06a37833'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='compat_mode' type-id='c0461433' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='gds_threshold' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='task_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='read_threads' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bounce_buffer_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='direct_io' type-id='c0461433' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='cufile_stats' type-id='c0461433' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_item' size-in-bits='128' is-struct='yes' visibility='default' id='a6e33c41'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tag' type-id='4149852d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='as' type-id='ac5ab595' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_launch' size-in-bits='704' is-struct='yes' visibility='default' id='570a560d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='threads' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='pin' type-id='eabbb90e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='replace_dead' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='launcher' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='hosts' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='hostfile' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='flags' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='timeout_ms' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='cluster' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='listen' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='ports' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='unencrypted' type-id='c894953d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_launch_request' size-in-bits='320' is-struct='yes' visibility='default' id='d90cfdfb'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='workers' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='hosts' type-id='60c62eb1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='host_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='script' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='quoted_script' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_launcher' size-in-bits='256' is-struct='yes' visibility='default' id='cf3b1cfe'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='start' type-id='1d2b528f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='count' type-id='28a80dbb' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_layout' size-in-bits='384' is-struct='yes' visibility='default' id='258510b4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='dtype' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='element_bytes' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='ndim' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shape' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='row_bytes' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bytes' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_load_options' size-in-bits='1216' is-struct='yes' visibility='default' id='208cca33'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='device' type-id='bbd84a8d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='into' type-id='889d661d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rows' type-id='2dcf4612' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='tile_rows' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='tiles_per_worker' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='smallest_tile' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='largest_tile' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='threads' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='function' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='args' type-id='808695f2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='stats' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='584'>
        <var-decl name='checksum' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='out' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='progress' type-id='2ffad98e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='progress_context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='io' type-id='3978b03e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_load_plan' size-in-bits='2112' is-struct='yes' visibility='default' id='c5febb20'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='device' type-id='bbd84a8d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='workers' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='fallback' type-id='d1617432' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_load_report' size-in-bits='1920' is-struct='yes' visibility='default' id='a60edb99'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='layout' type-id='d93398fd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='device' type-id='bbd84a8d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='workers' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='tiles' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='retried_tiles' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='crc32' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='stats' type-id='2c20bd6a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='io' type-id='b17be935' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1856'>
        <var-decl name='io_fallback' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_method' size-in-bits='128' is-struct='yes' visibility='default' id='1cb1ebd7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='function' type-id='70e02204' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_node' size-in-bits='192' is-struct='yes' visibility='default' id='46cad126'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='system_id' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='bytes' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='distances' type-id='6d60f45d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_object_type' size-in-bits='256' is-struct='yes' visibility='default' id='3c73a47a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='methods' type-id='eec074bc' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='destroy' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='size' type-id='caa804f2' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_out' size-in-bits='128' is-struct='yes' visibility='default' id='6c4b8afe'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='tag' type-id='4149852d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='to' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_pmap_failure' size-in-bits='256' is-struct='yes' visibility='default' id='7d809901'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='index' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='attempts' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='worker' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='status' type-id='907aa3d1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='error' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_pmap_options' size-in-bits='576' is-struct='yes' visibility='default' id='8c125c15'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='pool' type-id='8319189e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='batch_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='retries' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='retry_delays_ms' type-id='6d60f45d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='retry_check' type-id='338e6a31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='on_error' type-id='7cb7d111' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='progress' type-id='f6e9d783' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='partial' type-id='0e96420b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_pool_options' size-in-bits='192' is-struct='yes' visibility='default' id='e7a3bcf5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ids' type-id='6d60f45d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='state' type-id='808695f2' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_process_info' size-in-bits='2144' is-struct='yes' visibility='default' id='96ed4a84'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='pid' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='rank' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='node' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='host' type-id='d1617432' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_range' size-in-bits='128' is-struct='yes' visibility='default' id='a3e69a77'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='first' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='end' type-id='9da381c4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_shard_file' size-in-bits='448' is-struct='yes' visibility='default' id='8a51b93d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='descriptor' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='start' type-id='9f7200cf' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='options' type-id='3f73d37b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='state' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_shared_array_options' size-in-bits='512' is-struct='yes' visibility='default' id='9ccb40e8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ids' type-id='6d60f45d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='init' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='init_arg' type-id='808695f2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='file' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='offset' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='read_only' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='pages' type-id='4289184d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='node' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_source_options' size-in-bits='448' is-struct='yes' visibility='default' id='8b4c2806'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='format' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='dataset' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='columns' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='dtype' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='row_ndim' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='row_shape' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='offset' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_stats' size-in-bits='384' is-struct='yes' visibility='default' id='abbeaac9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='nan' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='sum' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='min' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='max' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='mean' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_stored_array' size-in-bits='4608' is-struct='yes' visibility='default' id='31836ecf'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='dtype' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='ndim' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='shape' type-id='03ad3b59' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4224'>
        <var-decl name='columns' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4288'>
        <var-decl name='offset' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4352'>
        <var-decl name='fortran_order' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4360'>
        <var-decl name='encoded' type-id='c894953d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4416'>
        <var-decl name='chunk_rows' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4480'>
        <var-decl name='chunk_ends' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='4544'>
        <var-decl name='chunk_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_tile' size-in-bits='704' is-struct='yes' visibility='default' id='7211ce2e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='index' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='first_row' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='layout' type-id='d93398fd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='device' type-id='bbd84a8d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='memory' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_tile_report' size-in-bits='1152' is-struct='yes' visibility='default' id='9b6d7cdd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='index' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='first_row' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='rows' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='bytes' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='worker' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='io' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='value' type-id='808695f2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='counters' type-id='b17be935' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_topology' size-in-bits='320' is-struct='yes' visibility='default' id='0f080a2f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='node_count' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='core_count' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='gpu_count' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='nodes' type-id='73b40f67' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='cores' type-id='3dc78e72' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='gpus' type-id='4a6df35f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_traffic' size-in-bits='128' is-struct='yes' visibility='default' id='4c183437'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='bytes_sent' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='bytes_received' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='rchan_write_options' size-in-bits='256' is-struct='yes' visibility='default' id='de961c90'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='shards' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='ndim' type-id='95e97e5e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='shape' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dtype' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='seed' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='__uint32_t' type-id='f0981eec' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='rchan_array' type-id='7ba9d98b' id='d0c512e4'/>
    <typedef-decl name='rchan_channel' type-id='53c39f1d' id='7c521e16'/>
    <typedef-decl name='rchan_channel_type' type-id='157b6e56' id='fb70ea73'/>
    <typedef-decl name='rchan_core' type-id='2d45074d' id='086858bc'/>
    <typedef-decl name='rchan_dataset' type-id='902756da' id='51a847d5'/>
    <typedef-decl name='rchan_destination' type-id='7b51d811' id='889d661d'/>
    <typedef-decl name='rchan_device' type-id='847f0431' id='bbd84a8d'/>
    <typedef-decl name='rchan_dtype' type-id='71658b0a' id='ec7c6ff1'/>
    <typedef-decl name='rchan_entry' type-id='8e058a42' id='609750e1'/>
    <typedef-decl name='rchan_event' type-id='d7512689' id='2f113e05'/>
    <typedef-decl name='rchan_everywhere_options' type-id='3c7480b1' id='207cc2b4'/>
    <typedef-decl name='rchan_file' type-id='6a0b4d8c' id='18fa7ad9'/>
    <typedef-decl name='rchan_format' type-id='8e30e3e9' id='71f2ef90'/>
    <typedef-decl name='rchan_function' type-id='b09df409' id='1672de27'/>
    <typedef-decl name='rchan_future' type-id='641df6a9' id='5f97d070'/>
    <typedef-decl name='rchan_gpu' type-id='c26988f0' id='09b66a7f'/>
    <typedef-decl name='rchan_host' type-id='42a49c94' id='c0bf6df1'/>
    <typedef-decl name='rchan_io_counters' type-id='689cb42e' id='b17be935'/>
    <typedef-decl name='rchan_io_future' type-id='ca76e530' id='d8317c4f'/>
    <typedef-decl name='rchan_io_mode' type-id='99a65c8f' id='c0461433'/>
    <typedef-decl name='rchan_io_options' type-id='06a37833' id='3978b03e'/>
    <typedef-decl name='rchan_io_path' type-id='ba43790b' id='a75baf47'/>
    <typedef-decl name='rchan_item' type-id='a6e33c41' id='1a56e100'/>
    <typedef-decl name='rchan_kind' type-id='49c0db11' id='5e1cc0ed'/>
    <typedef-decl name='rchan_launch' type-id='570a560d' id='9c3b8f58'/>
    <typedef-decl name='rchan_launch_request' type-id='d90cfdfb' id='4e7928f2'/>
    <typedef-decl name='rchan_launcher' type-id='cf3b1cfe' id='112b7f2f'/>
    <typedef-decl name='rchan_layout' type-id='258510b4' id='d93398fd'/>
    <typedef-decl name='rchan_lease' type-id='9f8c62c8' id='a441b8bb'/>
    <typedef-decl name='rchan_load_options' type-id='208cca33' id='61a73e1e'/>
    <typedef-decl name='rchan_load_plan' type-id='c5febb20' id='9cc8a533'/>
    <typedef-decl name='rchan_load_progress' type-id='114d87f7' id='3b7489c3'/>
    <typedef-decl name='rchan_load_report' type-id='a60edb99' id='cb9357ba'/>
    <typedef-decl name='rchan_method' type-id='1cb1ebd7' id='bcdb858e'/>
    <typedef-decl name='rchan_name_taker' type-id='51366c75' id='3a330b10'/>
    <typedef-decl name='rchan_node' type-id='46cad126' id='e8248427'/>
    <typedef-decl name='rchan_object' type-id='3caea8c1' id='d5c60704'/>
    <typedef-decl name='rchan_object_type' type-id='3c73a47a' id='4d6f1389'/>
    <typedef-decl name='rchan_out' type-id='6c4b8afe' id='75a84419'/>
    <typedef-decl name='rchan_pages' type-id='7ba0c2d9' id='4289184d'/>
    <typedef-decl name='rchan_pin' type-id='a22bb932' id='eabbb90e'/>
    <typedef-decl name='rchan_pmap_failure' type-id='7d809901' id='dca149e8'/>
    <typedef-decl name='rchan_pmap_options' type-id='8c125c15' id='36c4bab4'/>
    <typedef-decl name='rchan_pool' type-id='6310bea8' id='2dacafed'/>
    <typedef-decl name='rchan_pool_options' type-id='e7a3bcf5' id='f6279f98'/>
    <typedef-decl name='rchan_process_info' type-id='96ed4a84' id='cb1485e9'/>
    <typedef-decl name='rchan_range' type-id='a3e69a77' id='5c825ebc'/>
    <typedef-decl name='rchan_segment' type-id='0384c6ab' id='5a0380f8'/>
    <typedef-decl name='rchan_shard_file' type-id='8a51b93d' id='b9b8d8ec'/>
    <typedef-decl name='rchan_shared_array' type-id='98c3b4fd' id='b8469a38'/>
    <typedef-decl name='rchan_shared_array_options' type-id='9ccb40e8' id='8d744885'/>
    <typedef-decl name='rchan_source' type-id='7fc97577' id='988f2632'/>
    <typedef-decl name='rchan_source_options' type-id='8b4c2806' id='db06e1e3'/>
    <typedef-decl name='rchan_stats' type-id='abbeaac9' id='2c20bd6a'/>
    <typedef-decl name='rchan_status' type-id='b40ced0d' id='907aa3d1'/>
    <typedef-decl name='rchan_stored_array' type-id='31836ecf' id='981c9952'/>
    <typedef-decl name='rchan_tag' type-id='6fefe929' id='4149852d'/>
    <typedef-decl name='rchan_tile' type-id='7211ce2e' id='97933873'/>
    <typedef-decl name='rchan_tile_function' type-id='46bcf1c7' id='860281cc'/>
    <typedef-decl name='rchan_tile_report' type-id='9b6d7cdd' id='e29eee06'/>
    <typedef-decl name='rchan_topology' type-id='0f080a2f' id='d0029926'/>
    <typedef-decl name='rchan_traffic' type-id='4c183437' id='b0486504'/>
    <typedef-decl name='rchan_value' type-id='75807eb3' id='5bc46b7c'/>
    <typedef-decl name='rchan_watch' type-id='a29fb911' id='bfe3869e'/>
    <typedef-decl name='rchan_watcher' type-id='8fce7c36' id='a49c49a9'/>
    <typedef-decl name='rchan_write_options' type-id='de961c90' id='fc1f5a0b'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='320' id='81c40843'>
      <subrange length='5' type-id='f0981eeb' id='53010e10'/>
    </array-type-def>
    <union-decl name='__anonymous_union__' size-in-bits='64' is-anonymous='yes' visibility='default' id='ac5ab595'>
      <data-member access='public'>
        <var-decl name='integer' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='natural' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='real' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='pointer' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </union-decl>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eec'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <pointer-type-def type-id='4572a18f' size-in-bits='64' id='3cfca5d7'/>
    <pointer-type-def type-id='3cfca5d7' size-in-bits='64' id='feb94d47'/>
    <pointer-type-def type-id='b9c9a5c0' size-in-bits='64' id='32246342'/>
    <pointer-type-def type-id='0a76c370' size-in-bits='64' id='88c6b12a'/>
    <pointer-type-def type-id='8d85ed5d' size-in-bits='64' id='338e6a31'/>
    <pointer-type-def type-id='36723705' size-in-bits='64' id='f3100429'/>
    <pointer-type-def type-id='650ab529' size-in-bits='64' id='eecade95'/>
    <pointer-type-def type-id='9b3b543e' size-in-bits='64' id='0bec2760'/>
    <pointer-type-def type-id='c894953d' size-in-bits='64' id='d8e6b335'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <pointer-type-def type-id='26a90f95' size-in-bits='64' id='9b23c9ad'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <pointer-type-def type-id='403dbc71' size-in-bits='64' id='e5f872ed'/>
    <pointer-type-def type-id='609dbe7c' size-in-bits='64' id='d0454646'/>
    <pointer-type-def type-id='cf7d3f9a' size-in-bits='64' id='dfa768d4'/>
    <pointer-type-def type-id='6230e134' size-in-bits='64' id='5ba0093e'/>
    <pointer-type-def type-id='cf50d796' size-in-bits='64' id='9f715770'/>
    <pointer-type-def type-id='cbd86dbf' size-in-bits='64' id='21f49df3'/>
    <pointer-type-def type-id='6d1cefc3' size-in-bits='64' id='953d9f27'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <pointer-type-def type-id='80f4b756' size-in-bits='64' id='7d3cd834'/>
    <qualified-type-def type-id='95e97e5e' const='yes' id='2448a865'/>
    <pointer-type-def type-id='2448a865' size-in-bits='64' id='6d60f45d'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <pointer-type-def type-id='cec98de8' size-in-bits='64' id='f852e792'/>
    <pointer-type-def type-id='08ef4fd6' size-in-bits='64' id='e97de3c0'/>
    <qualified-type-def type-id='d0c512e4' const='yes' id='dc773eb4'/>
    <pointer-type-def type-id='dc773eb4' size-in-bits='64' id='adb792ba'/>
    <qualified-type-def type-id='fb70ea73' const='yes' id='5d97acc3'/>
    <pointer-type-def type-id='5d97acc3' size-in-bits='64' id='3ec532cb'/>
    <qualified-type-def type-id='086858bc' const='yes' id='d121872c'/>
    <pointer-type-def type-id='d121872c' size-in-bits='64' id='3dc78e72'/>
    <qualified-type-def type-id='51a847d5' const='yes' id='40729c65'/>
    <pointer-type-def type-id='40729c65' size-in-bits='64' id='c36c105d'/>
    <qualified-type-def type-id='609750e1' const='yes' id='31f71571'/>
    <pointer-type-def type-id='31f71571' size-in-bits='64' id='02f69e41'/>
    <qualified-type-def type-id='207cc2b4' const='yes' id='346267a4'/>
    <pointer-type-def type-id='346267a4' size-in-bits='64' id='04e9048a'/>
    <qualified-type-def type-id='18fa7ad9' const='yes' id='cdcc3a29'/>
    <pointer-type-def type-id='cdcc3a29' size-in-bits='64' id='fb7f52b9'/>
    <qualified-type-def type-id='71f2ef90' const='yes' id='693958a0'/>
    <pointer-type-def type-id='693958a0' size-in-bits='64' id='2f46613e'/>
    <qualified-type-def type-id='09b66a7f' const='yes' id='3e1b96af'/>
    <pointer-type-def type-id='3e1b96af' size-in-bits='64' id='4a6df35f'/>
    <qualified-type-def type-id='c0bf6df1' const='yes' id='55414901'/>
    <pointer-type-def type-id='55414901' size-in-bits='64' id='60c62eb1'/>
    <qualified-type-def type-id='3978b03e' const='yes' id='ab408cce'/>
    <pointer-type-def type-id='ab408cce' size-in-bits='64' id='7a9dcaec'/>
    <qualified-type-def type-id='1a56e100' const='yes' id='854cecf0'/>
    <pointer-type-def type-id='854cecf0' size-in-bits='64' id='b218db2e'/>
    <qualified-type-def type-id='9c3b8f58' const='yes' id='dff9c3c8'/>
    <pointer-type-def type-id='dff9c3c8' size-in-bits='64' id='782f5cc6'/>
    <qualified-type-def type-id='4e7928f2' const='yes' id='a7314c22'/>
    <pointer-type-def type-id='a7314c22' size-in-bits='64' id='3a9ab098'/>
    <qualified-type-def type-id='112b7f2f' const='yes' id='e80b653f'/>
    <pointer-type-def type-id='e80b653f' size-in-bits='64' id='5ef0200f'/>
    <qualified-type-def type-id='d93398fd' const='yes' id='50db01ed'/>
    <pointer-type-def type-id='50db01ed' size-in-bits='64' id='0fc3cc45'/>
    <pointer-type-def type-id='b534c887' size-in-bits='64' id='3b15e9db'/>
    <qualified-type-def type-id='a441b8bb' const='yes' id='7574b0cb'/>
    <pointer-type-def type-id='7574b0cb' size-in-bits='64' id='c7b27233'/>
    <qualified-type-def type-id='61a73e1e' const='yes' id='80ed576e'/>
    <pointer-type-def type-id='80ed576e' size-in-bits='64' id='39a0600c'/>
    <qualified-type-def type-id='cb9357ba' const='yes' id='f89f268a'/>
    <pointer-type-def type-id='f89f268a' size-in-bits='64' id='0289cde0'/>
    <pointer-type-def type-id='3e2b215b' size-in-bits='64' id='57255bc7'/>
    <qualified-type-def type-id='bcdb858e' const='yes' id='bc189dfe'/>
    <pointer-type-def type-id='bc189dfe' size-in-bits='64' id='eec074bc'/>
    <qualified-type-def type-id='e8248427' const='yes' id='97e0af77'/>
    <pointer-type-def type-id='97e0af77' size-in-bits='64' id='73b40f67'/>
    <qualified-type-def type-id='d5c60704' const='yes' id='74d705b4'/>
    <pointer-type-def type-id='74d705b4' size-in-bits='64' id='8c7dd7ba'/>
    <qualified-type-def type-id='4d6f1389' const='yes' id='293bc6d9'/>
    <pointer-type-def type-id='293bc6d9' size-in-bits='64' id='dc1a3089'/>
    <qualified-type-def type-id='75a84419' const='yes' id='ac87d949'/>
    <pointer-type-def type-id='ac87d949' size-in-bits='64' id='fcdb36d9'/>
    <qualified-type-def type-id='dca149e8' const='yes' id='76161cd8'/>
    <pointer-type-def type-id='76161cd8' size-in-bits='64' id='d6cf90f6'/>
    <qualified-type-def type-id='36c4bab4' const='yes' id='b21c9d44'/>
    <pointer-type-def type-id='b21c9d44' size-in-bits='64' id='d10bd42a'/>
    <qualified-type-def type-id='f6279f98' const='yes' id='814069c8'/>
    <pointer-type-def type-id='814069c8' size-in-bits='64' id='5a66aec6'/>
    <qualified-type-def type-id='5c825ebc' const='yes' id='381434cc'/>
    <pointer-type-def type-id='381434cc' size-in-bits='64' id='2dcf4612'/>
    <qualified-type-def type-id='5a0380f8' const='yes' id='6aed9468'/>
    <pointer-type-def type-id='6aed9468' size-in-bits='64' id='960063e6'/>
    <qualified-type-def type-id='b9b8d8ec' const='yes' id='742b435c'/>
    <pointer-type-def type-id='742b435c' size-in-bits='64' id='561b32c2'/>
    <qualified-type-def type-id='b8469a38' const='yes' id='cd39f648'/>
    <pointer-type-def type-id='cd39f648' size-in-bits='64' id='743edc46'/>
    <qualified-type-def type-id='8d744885' const='yes' id='1843b8d5'/>
    <pointer-type-def type-id='1843b8d5' size-in-bits='64' id='319c396d'/>
    <qualified-type-def type-id='988f2632' const='yes' id='68fa9862'/>
    <pointer-type-def type-id='68fa9862' size-in-bits='64' id='8a7db958'/>
    <qualified-type-def type-id='db06e1e3' const='yes' id='8541b753'/>
    <pointer-type-def type-id='8541b753' size-in-bits='64' id='3f73d37b'/>
    <qualified-type-def type-id='97933873' const='yes' id='20c8c9a3'/>
    <pointer-type-def type-id='20c8c9a3' size-in-bits='64' id='251542ab'/>
    <qualified-type-def type-id='e29eee06' const='yes' id='fb6dfcb6'/>
    <pointer-type-def type-id='fb6dfcb6' size-in-bits='64' id='6a24a994'/>
    <pointer-type-def type-id='7c44638d' size-in-bits='64' id='f36bd711'/>
    <qualified-type-def type-id='d0029926' const='yes' id='c531c2d6'/>
    <pointer-type-def type-id='c531c2d6' size-in-bits='64' id='6955f2b4'/>
    <pointer-type-def type-id='6955f2b4' size-in-bits='64' id='704ceeba'/>
    <qualified-type-def type-id='5bc46b7c' const='yes' id='0ac911ac'/>
    <pointer-type-def type-id='0ac911ac' size-in-bits='64' id='808695f2'/>
    <pointer-type-def type-id='27a163cd' size-in-bits='64' id='ac30c1d9'/>
    <pointer-type-def type-id='17f4d3f3' size-in-bits='64' id='cfad051f'/>
    <qualified-type-def type-id='fc1f5a0b' const='yes' id='1fd5871b'/>
    <pointer-type-def type-id='1fd5871b' size-in-bits='64' id='4e23d223'/>
    <qualified-type-def type-id='b96825af' const='yes' id='2b61797f'/>
    <pointer-type-def type-id='2b61797f' size-in-bits='64' id='9f7200cf'/>
    <pointer-type-def type-id='276427e1' size-in-bits='64' id='1db260e5'/>
    <pointer-type-def type-id='296708cc' size-in-bits='64' id='bae7e58e'/>
    <pointer-type-def type-id='e3ff1b37' size-in-bits='64' id='8981a7db'/>
    <pointer-type-def type-id='82c32bea' size-in-bits='64' id='5596ab4c'/>
    <pointer-type-def type-id='9efbfb11' size-in-bits='64' id='b9b212f5'/>
    <pointer-type-def type-id='95e97e5e' size-in-bits='64' id='7292109c'/>
    <pointer-type-def type-id='d0c512e4' size-in-bits='64' id='a73d819b'/>
    <pointer-type-def type-id='a73d819b' size-in-bits='64' id='f6d329a3'/>
    <pointer-type-def type-id='7c521e16' size-in-bits='64' id='13eecd0d'/>
    <qualified-type-def type-id='13eecd0d' const='yes' id='d5d0cde2'/>
    <pointer-type-def type-id='d5d0cde2' size-in-bits='64' id='5fb3f1d8'/>
    <pointer-type-def type-id='13eecd0d' size-in-bits='64' id='87ecf465'/>
    <pointer-type-def type-id='51a847d5' size-in-bits='64' id='4ff6d648'/>
    <pointer-type-def type-id='4ff6d648' size-in-bits='64' id='43937c46'/>
    <pointer-type-def type-id='ec7c6ff1' size-in-bits='64' id='5cff8528'/>
    <pointer-type-def type-id='18fa7ad9' size-in-bits='64' id='b5380f1a'/>
    <pointer-type-def type-id='b5380f1a' size-in-bits='64' id='773fe890'/>
    <pointer-type-def type-id='1672de27' size-in-bits='64' id='70e02204'/>
    <pointer-type-def type-id='5f97d070' size-in-bits='64' id='5dbe4141'/>
    <qualified-type-def type-id='5dbe4141' const='yes' id='14395a1e'/>
    <pointer-type-def type-id='14395a1e' size-in-bits='64' id='0a48ffdc'/>
    <pointer-type-def type-id='5dbe4141' size-in-bits='64' id='fd80fb71'/>
    <pointer-type-def type-id='d8317c4f' size-in-bits='64' id='b6a622b6'/>
    <pointer-type-def type-id='b6a622b6' size-in-bits='64' id='23887b94'/>
    <pointer-type-def type-id='3978b03e' size-in-bits='64' id='471b93d3'/>
    <pointer-type-def type-id='a441b8bb' size-in-bits='64' id='bb17fdee'/>
    <pointer-type-def type-id='bb17fdee' size-in-bits='64' id='4ac47b8c'/>
    <pointer-type-def type-id='9cc8a533' size-in-bits='64' id='800c4366'/>
    <pointer-type-def type-id='3b7489c3' size-in-bits='64' id='2ffad98e'/>
    <pointer-type-def type-id='3a330b10' size-in-bits='64' id='ac14b9a1'/>
    <pointer-type-def type-id='d5c60704' size-in-bits='64' id='dda4c859'/>
    <pointer-type-def type-id='dda4c859' size-in-bits='64' id='5d678d09'/>
    <pointer-type-def type-id='2dacafed' size-in-bits='64' id='8319189e'/>
    <pointer-type-def type-id='8319189e' size-in-bits='64' id='1481e35c'/>
    <pointer-type-def type-id='cb1485e9' size-in-bits='64' id='53921962'/>
    <pointer-type-def type-id='5a0380f8' size-in-bits='64' id='471f03ab'/>
    <pointer-type-def type-id='471f03ab' size-in-bits='64' id='76d28413'/>
    <pointer-type-def type-id='b9b8d8ec' size-in-bits='64' id='3318e2dd'/>
    <pointer-type-def type-id='b8469a38' size-in-bits='64' id='7460ca6d'/>
    <pointer-type-def type-id='7460ca6d' size-in-bits='64' id='7b5e6dc5'/>
    <pointer-type-def type-id='988f2632' size-in-bits='64' id='029ca99f'/>
    <pointer-type-def type-id='029ca99f' size-in-bits='64' id='d19f27ef'/>
    <pointer-type-def type-id='981c9952' size-in-bits='64' id='1d569fb7'/>
    <pointer-type-def type-id='860281cc' size-in-bits='64' id='019acc73'/>
    <pointer-type-def type-id='5bc46b7c' size-in-bits='64' id='4438e883'/>
    <qualified-type-def type-id='4438e883' const='yes' id='44b43298'/>
    <pointer-type-def type-id='44b43298' size-in-bits='64' id='d9abce36'/>
    <pointer-type-def type-id='4438e883' size-in-bits='64' id='0e96420b'/>
    <pointer-type-def type-id='bfe3869e' size-in-bits='64' id='ef304809'/>
    <pointer-type-def type-id='ef304809' size-in-bits='64' id='ac018f19'/>
    <pointer-type-def type-id='a49c49a9' size-in-bits='64' id='10928e88'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <pointer-type-def type-id='276427e2' size-in-bits='64' id='1db260e6'/>
    <pointer-type-def type-id='82c32beb' size-in-bits='64' id='5596ab4d'/>
    <pointer-type-def type-id='2bea70f6' size-in-bits='64' id='93827de8'/>
    <pointer-type-def type-id='21d54209' size-in-bits='64' id='b0c61905'/>
    <pointer-type-def type-id='7b296833' size-in-bits='64' id='7f54fae7'/>
    <pointer-type-def type-id='5bcd7cb8' size-in-bits='64' id='ce9c64d2'/>
    <pointer-type-def type-id='7724a5b2' size-in-bits='64' id='8059d114'/>
    <pointer-type-def type-id='536d77dc' size-in-bits='64' id='d54a581e'/>
    <pointer-type-def type-id='a38e8f61' size-in-bits='64' id='a8cf5d5d'/>
    <pointer-type-def type-id='79720f5c' size-in-bits='64' id='f5d0e206'/>
    <pointer-type-def type-id='eb18ff90' size-in-bits='64' id='cf7b3352'/>
    <pointer-type-def type-id='fab3405d' size-in-bits='64' id='49ca8ba1'/>
    <pointer-type-def type-id='bebce2e3' size-in-bits='64' id='11b54a57'/>
    <pointer-type-def type-id='b6eb8b4d' size-in-bits='64' id='9bf59e69'/>
    <pointer-type-def type-id='35b49c1e' size-in-bits='64' id='454fe900'/>
    <pointer-type-def type-id='4877933f' size-in-bits='64' id='0cc7d4bb'/>
    <pointer-type-def type-id='a07e6f03' size-in-bits='64' id='f2c3f3b7'/>
    <pointer-type-def type-id='2bf424db' size-in-bits='64' id='74ba4eaf'/>
    <pointer-type-def type-id='da4c8ef2' size-in-bits='64' id='9fa1e11c'/>
    <pointer-type-def type-id='5de98ed4' size-in-bits='64' id='333ea966'/>
    <pointer-type-def type-id='02f5984d' size-in-bits='64' id='82093c39'/>
    <pointer-type-def type-id='7f7a4d3e' size-in-bits='64' id='c4431488'/>
    <pointer-type-def type-id='d525c6d3' size-in-bits='64' id='1d2b528f'/>
    <pointer-type-def type-id='068dc056' size-in-bits='64' id='0dfb4d90'/>
    <pointer-type-def type-id='b0f57d8b' size-in-bits='64' id='949e3717'/>
    <pointer-type-def type-id='cf21b1c5' size-in-bits='64' id='7cb7d111'/>
    <pointer-type-def type-id='5935d475' size-in-bits='64' id='b25b8481'/>
    <pointer-type-def type-id='f13f7376' size-in-bits='64' id='d9ec6038'/>
    <pointer-type-def type-id='87602c90' size-in-bits='64' id='2994213a'/>
    <pointer-type-def type-id='aad2a3cb' size-in-bits='64' id='649d1cc7'/>
    <pointer-type-def type-id='c3161970' size-in-bits='64' id='fb997b4a'/>
    <pointer-type-def type-id='762ad1c9' size-in-bits='64' id='c3eac335'/>
    <pointer-type-def type-id='9b00544b' size-in-bits='64' id='3f58cbe7'/>
    <pointer-type-def type-id='b2d88411' size-in-bits='64' id='96847b65'/>
    <pointer-type-def type-id='523fa777' size-in-bits='64' id='28a80dbb'/>
    <pointer-type-def type-id='337ce5dd' size-in-bits='64' id='914d3651'/>
    <pointer-type-def type-id='a8419bed' size-in-bits='64' id='0ddfaab9'/>
    <pointer-type-def type-id='1c6469fa' size-in-bits='64' id='db2b3094'/>
    <pointer-type-def type-id='4d82a98a' size-in-bits='64' id='5aa26ac4'/>
    <pointer-type-def type-id='50e3c271' size-in-bits='64' id='8795e19d'/>
    <pointer-type-def type-id='ed7b8ac9' size-in-bits='64' id='072908d5'/>
    <pointer-type-def type-id='d39c5282' size-in-bits='64' id='b1f32c94'/>
    <pointer-type-def type-id='895c5dc0' size-in-bits='64' id='26b57e32'/>
    <pointer-type-def type-id='8aee4325' size-in-bits='64' id='5ba902e9'/>
    <pointer-type-def type-id='b7e0ac69' size-in-bits='64' id='08ab4a9d'/>
    <pointer-type-def type-id='ed49b470' size-in-bits='64' id='c3a477e2'/>
    <pointer-type-def type-id='c18dc915' size-in-bits='64' id='706f6271'/>
    <pointer-type-def type-id='9867287d' size-in-bits='64' id='4d1824c1'/>
    <pointer-type-def type-id='a06db70b' size-in-bits='64' id='2d37787f'/>
    <pointer-type-def type-id='951109a8' size-in-bits='64' id='b3e525ca'/>
    <pointer-type-def type-id='416de544' size-in-bits='64' id='5df0fa8e'/>
    <pointer-type-def type-id='a2255585' size-in-bits='64' id='ba9e12f9'/>
    <pointer-type-def type-id='7d19586a' size-in-bits='64' id='f4c95734'/>
    <pointer-type-def type-id='9095f86e' size-in-bits='64' id='e8724e78'/>
    <pointer-type-def type-id='a363a38d' size-in-bits='64' id='0edd5e21'/>
    <pointer-type-def type-id='12611ebc' size-in-bits='64' id='13f4be5e'/>
    <pointer-type-def type-id='defdb11d' size-in-bits='64' id='30f8e179'/>
    <pointer-type-def type-id='6c20666b' size-in-bits='64' id='420ff677'/>
    <pointer-type-def type-id='e7758a6e' size-in-bits='64' id='7f4bc540'/>
    <pointer-type-def type-id='a111539e' size-in-bits='64' id='1f39d088'/>
    <pointer-type-def type-id='aaa8226f' size-in-bits='64' id='70f1cfdb'/>
    <pointer-type-def type-id='c541c4b8' size-in-bits='64' id='4accdf02'/>
    <pointer-type-def type-id='42f99887' size-in-bits='64' id='e462e5fb'/>
    <pointer-type-def type-id='35567991' size-in-bits='64' id='ef2c48c5'/>
    <pointer-type-def type-id='056a0cec' size-in-bits='64' id='499f670e'/>
    <pointer-type-def type-id='cb928b01' size-in-bits='64' id='f88f3ec5'/>
    <pointer-type-def type-id='121fecfd' size-in-bits='64' id='9e2d7b59'/>
    <pointer-type-def type-id='37eeb055' size-in-bits='64' id='3ecf1e09'/>
    <pointer-type-def type-id='f80c2412' size-in-bits='64' id='abeaedd4'/>
    <pointer-type-def type-id='abb4b30a' size-in-bits='64' id='713017c4'/>
    <pointer-type-def type-id='233a3398' size-in-bits='64' id='732902ca'/>
    <pointer-type-def type-id='078ce9b1' size-in-bits='64' id='4f6114d5'/>
    <pointer-type-def type-id='ed054924' size-in-bits='64' id='7205cd4e'/>
    <pointer-type-def type-id='3d8ae713' size-in-bits='64' id='e05587d7'/>
    <pointer-type-def type-id='742cce40' size-in-bits='64' id='8477d9b2'/>
    <pointer-type-def type-id='54a000c6' size-in-bits='64' id='5582a260'/>
    <pointer-type-def type-id='0c8a8a6c' size-in-bits='64' id='99e3f55e'/>
    <pointer-type-def type-id='18f1e485' size-in-bits='64' id='90868aa9'/>
    <pointer-type-def type-id='21822dca' size-in-bits='64' id='b188d19c'/>
    <pointer-type-def type-id='54caaec6' size-in-bits='64' id='7cb141d8'/>
    <pointer-type-def type-id='6b5cde21' size-in-bits='64' id='b1b52ef5'/>
    <pointer-type-def type-id='62508b3c' size-in-bits='64' id='5f85960e'/>
    <pointer-type-def type-id='da92d542' size-in-bits='64' id='da21a804'/>
    <pointer-type-def type-id='2e77465c' size-in-bits='64' id='d75dd4ce'/>
    <pointer-type-def type-id='b7d43070' size-in-bits='64' id='05b4b67a'/>
    <pointer-type-def type-id='498f042d' size-in-bits='64' id='6d111ed1'/>
    <pointer-type-def type-id='e182fbda' size-in-bits='64' id='32734f84'/>
    <pointer-type-def type-id='5f662dac' size-in-bits='64' id='a43843b6'/>
    <pointer-type-def type-id='dc988111' size-in-bits='64' id='0391df65'/>
    <pointer-type-def type-id='ae9c8935' size-in-bits='64' id='78a5bcc1'/>
    <pointer-type-def type-id='0f2f8760' size-in-bits='64' id='b7de1892'/>
    <pointer-type-def type-id='15e3ff0e' size-in-bits='64' id='02652e78'/>
    <pointer-type-def type-id='dde1fda6' size-in-bits='64' id='35116ee0'/>
    <pointer-type-def type-id='6cd87c5f' size-in-bits='64' id='51fa02e3'/>
    <pointer-type-def type-id='59818565' size-in-bits='64' id='ca9dde31'/>
    <pointer-type-def type-id='6f74d67e' size-in-bits='64' id='735eccb8'/>
    <pointer-type-def type-id='bd5f915b' size-in-bits='64' id='69987927'/>
    <pointer-type-def type-id='04efd190' size-in-bits='64' id='749fcc92'/>
    <pointer-type-def type-id='699123e5' size-in-bits='64' id='48114119'/>
    <pointer-type-def type-id='25fafa92' size-in-bits='64' id='535ad32c'/>
    <pointer-type-def type-id='cb7bb283' size-in-bits='64' id='431131d7'/>
    <pointer-type-def type-id='05df1c24' size-in-bits='64' id='b34d2246'/>
    <pointer-type-def type-id='87bd9bba' size-in-bits='64' id='2b627ba4'/>
    <pointer-type-def type-id='3f68f39f' size-in-bits='64' id='bc5c483b'/>
    <pointer-type-def type-id='32e685c2' size-in-bits='64' id='b0a4c534'/>
    <pointer-type-def type-id='6abcaa3f' size-in-bits='64' id='f6e9d783'/>
    <pointer-type-def type-id='25539ded' size-in-bits='64' id='61d9e971'/>
    <pointer-type-def type-id='5571d32e' size-in-bits='64' id='aa05f3f0'/>
    <pointer-type-def type-id='3a683073' size-in-bits='64' id='9be5581f'/>
    <pointer-type-def type-id='5bd4f18b' size-in-bits='64' id='edcb49df'/>
    <pointer-type-def type-id='1a93ffbb' size-in-bits='64' id='44d04e17'/>
    <pointer-type-def type-id='38a626d6' size-in-bits='64' id='f840a608'/>
    <pointer-type-def type-id='fc7ca38d' size-in-bits='64' id='3f984041'/>
    <pointer-type-def type-id='5592a65e' size-in-bits='64' id='a0827de0'/>
    <pointer-type-def type-id='ae2eaa42' size-in-bits='64' id='0838a534'/>
    <pointer-type-def type-id='d2d151bb' size-in-bits='64' id='fa8ef477'/>
    <pointer-type-def type-id='c644cb2a' size-in-bits='64' id='66ebb994'/>
    <pointer-type-def type-id='6bea820b' size-in-bits='64' id='86a5cc97'/>
    <pointer-type-def type-id='49a386af' size-in-bits='64' id='ec7ab753'/>
    <pointer-type-def type-id='62534c86' size-in-bits='64' id='11585b78'/>
    <pointer-type-def type-id='1f969681' size-in-bits='64' id='48ef3815'/>
    <pointer-type-def type-id='fbd8ccaf' size-in-bits='64' id='393c6903'/>
    <pointer-type-def type-id='0c6088af' size-in-bits='64' id='c8e8c4f3'/>
    <pointer-type-def type-id='2ea97d28' size-in-bits='64' id='caa804f2'/>
    <pointer-type-def type-id='c9756ce9' size-in-bits='64' id='88e5389d'/>
    <pointer-type-def type-id='7725dd20' size-in-bits='64' id='a8675082'/>
    <pointer-type-def type-id='a5e4fe8e' size-in-bits='64' id='c14788b0'/>
    <pointer-type-def type-id='943056b5' size-in-bits='64' id='3a15c149'/>
    <pointer-type-def type-id='c5c76c9c' size-in-bits='64' id='b7f9d8e6'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <pointer-type-def type-id='b3c257ff' size-in-bits='64' id='ee312e33'/>
    <pointer-type-def type-id='428f51f3' size-in-bits='64' id='8f31a16f'/>
    <pointer-type-def type-id='502e91c4' size-in-bits='64' id='7b242646'/>
    <pointer-type-def type-id='4b2ce3b2' size-in-bits='64' id='e0ad08d4'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='DLManagedTensor' is-struct='yes' visibility='default' is-declaration-only='yes' id='4572a18f'/>
    <class-decl name='rchan_array' is-struct='yes' visibility='default' is-declaration-only='yes' id='7ba9d98b'/>
    <class-decl name='rchan_channel' is-struct='yes' visibility='default' is-declaration-only='yes' id='53c39f1d'/>
    <class-decl name='rchan_dataset' is-struct='yes' visibility='default' is-declaration-only='yes' id='902756da'/>
    <class-decl name='rchan_file' is-struct='yes' visibility='default' is-declaration-only='yes' id='6a0b4d8c'/>
    <class-decl name='rchan_future' is-struct='yes' visibility='default' is-declaration-only='yes' id='641df6a9'/>
    <class-decl name='rchan_io_future' is-struct='yes' visibility='default' is-declaration-only='yes' id='ca76e530'/>
    <class-decl name='rchan_lease' is-struct='yes' visibility='default' is-declaration-only='yes' id='9f8c62c8'/>
    <class-decl name='rchan_object' is-struct='yes' visibility='default' is-declaration-only='yes' id='3caea8c1'/>
    <class-decl name='rchan_pool' is-struct='yes' visibility='default' is-declaration-only='yes' id='6310bea8'/>
    <class-decl name='rchan_segment' is-struct='yes' visibility='default' is-declaration-only='yes' id='0384c6ab'/>
    <class-decl name='rchan_shared_array' is-struct='yes' visibility='default' is-declaration-only='yes' id='98c3b4fd'/>
    <class-decl name='rchan_source' is-struct='yes' visibility='default' is-declaration-only='yes' id='7fc97577'/>
    <class-decl name='rchan_value' is-struct='yes' visibility='default' is-declaration-only='yes' id='75807eb3'/>
    <class-decl name='rchan_watch' is-struct='yes' visibility='default' is-declaration-only='yes' id='a29fb911'/>
    <type-decl name='variadic parameter type' id='2c1145c5'/>
    <type-decl name='void' id='48b5725f'/>
    <var-decl name='to_rchan_addprocs' type-id='db2b3094' mangled-name='to_rchan_addprocs' visibility='default' elf-symbol-id='to_rchan_addprocs'/>
    <var-decl name='to_rchan_any_worker' type-id='1db260e5' mangled-name='to_rchan_any_worker' visibility='default' elf-symbol-id='to_rchan_any_worker'/>
    <var-decl name='to_rchan_array_data' type-id='ee312e33' mangled-name='to_rchan_array_data' visibility='default' elf-symbol-id='to_rchan_array_data'/>
    <var-decl name='to_rchan_array_dtype' type-id='d0454646' mangled-name='to_rchan_array_dtype' visibility='default' elf-symbol-id='to_rchan_array_dtype'/>
    <var-decl name='to_rchan_array_mutable' type-id='7b242646' mangled-name='to_rchan_array_mutable' visibility='default' elf-symbol-id='to_rchan_array_mutable'/>
    <var-decl name='to_rchan_array_nbytes' type-id='fa8ef477' mangled-name='to_rchan_array_nbytes' visibility='default' elf-symbol-id='to_rchan_array_nbytes'/>
    <var-decl name='to_rchan_array_ndim' type-id='bae7e58e' mangled-name='to_rchan_array_ndim' visibility='default' elf-symbol-id='to_rchan_array_ndim'/>
    <var-decl name='to_rchan_array_new' type-id='072908d5' mangled-name='to_rchan_array_new' visibility='default' elf-symbol-id='to_rchan_array_new'/>
    <var-decl name='to_rchan_array_shape' type-id='f852e792' mangled-name='to_rchan_array_shape' visibility='default' elf-symbol-id='to_rchan_array_shape'/>
    <var-decl name='to_rchan_bind' type-id='ba9e12f9' mangled-name='to_rchan_bind' visibility='default' elf-symbol-id='to_rchan_bind'/>
    <var-decl name='to_rchan_bytes_new' type-id='535ad32c' mangled-name='to_rchan_bytes_new' visibility='default' elf-symbol-id='to_rchan_bytes_new'/>
    <var-decl name='to_rchan_cancel' type-id='499f670e' mangled-name='to_rchan_cancel' visibility='default' elf-symbol-id='to_rchan_cancel'/>
    <var-decl name='to_rchan_cancelled' type-id='32246342' mangled-name='to_rchan_cancelled' visibility='default' elf-symbol-id='to_rchan_cancelled'/>
    <var-decl name='to_rchan_channel_named' type-id='5ba902e9' mangled-name='to_rchan_channel_named' visibility='default' elf-symbol-id='to_rchan_channel_named'/>
    <var-decl name='to_rchan_channel_new' type-id='c3a477e2' mangled-name='to_rchan_channel_new' visibility='default' elf-symbol-id='to_rchan_channel_new'/>
    <var-decl name='to_rchan_close' type-id='706f6271' mangled-name='to_rchan_close' visibility='default' elf-symbol-id='to_rchan_close'/>
    <var-decl name='to_rchan_close_after' type-id='5df0fa8e' mangled-name='to_rchan_close_after' visibility='default' elf-symbol-id='to_rchan_close_after'/>
    <var-decl name='to_rchan_connect' type-id='a8cf5d5d' mangled-name='to_rchan_connect' visibility='default' elf-symbol-id='to_rchan_connect'/>
    <var-decl name='to_rchan_custom_channel_new_items' type-id='08ab4a9d' mangled-name='to_rchan_custom_channel_new_items' visibility='default' elf-symbol-id='to_rchan_custom_channel_new_items'/>
    <var-decl name='to_rchan_dataset_export' type-id='8059d114' mangled-name='to_rchan_dataset_export' visibility='default' elf-symbol-id='to_rchan_dataset_export'/>
    <var-decl name='to_rchan_dataset_map' type-id='735eccb8' mangled-name='to_rchan_dataset_map' visibility='default' elf-symbol-id='to_rchan_dataset_map'/>
    <var-decl name='to_rchan_dataset_read' type-id='333ea966' mangled-name='to_rchan_dataset_read' visibility='default' elf-symbol-id='to_rchan_dataset_read'/>
    <var-decl name='to_rchan_dataset_reduce' type-id='69987927' mangled-name='to_rchan_dataset_reduce' visibility='default' elf-symbol-id='to_rchan_dataset_reduce'/>
    <var-decl name='to_rchan_dataset_report' type-id='57255bc7' mangled-name='to_rchan_dataset_report' visibility='default' elf-symbol-id='to_rchan_dataset_report'/>
    <var-decl name='to_rchan_dataset_tile' type-id='f36bd711' mangled-name='to_rchan_dataset_tile' visibility='default' elf-symbol-id='to_rchan_dataset_tile'/>
    <var-decl name='to_rchan_distributed_items' type-id='b34d2246' mangled-name='to_rchan_distributed_items' visibility='default' elf-symbol-id='to_rchan_distributed_items'/>
    <var-decl name='to_rchan_doctor' type-id='35116ee0' mangled-name='to_rchan_doctor' visibility='default' elf-symbol-id='to_rchan_doctor'/>
    <var-decl name='to_rchan_dtype_parse' type-id='4accdf02' mangled-name='to_rchan_dtype_parse' visibility='default' elf-symbol-id='to_rchan_dtype_parse'/>
    <var-decl name='to_rchan_error' type-id='e5f872ed' mangled-name='to_rchan_error' visibility='default' elf-symbol-id='to_rchan_error'/>
    <var-decl name='to_rchan_everywhere_items' type-id='cf7b3352' mangled-name='to_rchan_everywhere_items' visibility='default' elf-symbol-id='to_rchan_everywhere_items'/>
    <var-decl name='to_rchan_everywhere_with' type-id='49ca8ba1' mangled-name='to_rchan_everywhere_with' visibility='default' elf-symbol-id='to_rchan_everywhere_with'/>
    <var-decl name='to_rchan_fail' type-id='f2c3f3b7' mangled-name='to_rchan_fail' visibility='default' elf-symbol-id='to_rchan_fail'/>
    <var-decl name='to_rchan_fetch_key_outs' type-id='420ff677' mangled-name='to_rchan_fetch_key_outs' visibility='default' elf-symbol-id='to_rchan_fetch_key_outs'/>
    <var-decl name='to_rchan_fetch_outs' type-id='3f984041' mangled-name='to_rchan_fetch_outs' visibility='default' elf-symbol-id='to_rchan_fetch_outs'/>
    <var-decl name='to_rchan_file_counters' type-id='93827de8' mangled-name='to_rchan_file_counters' visibility='default' elf-symbol-id='to_rchan_file_counters'/>
    <var-decl name='to_rchan_file_fallback' type-id='9f715770' mangled-name='to_rchan_file_fallback' visibility='default' elf-symbol-id='to_rchan_file_fallback'/>
    <var-decl name='to_rchan_file_open' type-id='e462e5fb' mangled-name='to_rchan_file_open' visibility='default' elf-symbol-id='to_rchan_file_open'/>
    <var-decl name='to_rchan_file_read' type-id='ef2c48c5' mangled-name='to_rchan_file_read' visibility='default' elf-symbol-id='to_rchan_file_read'/>
    <var-decl name='to_rchan_file_read_start' type-id='abeaedd4' mangled-name='to_rchan_file_read_start' visibility='default' elf-symbol-id='to_rchan_file_read_start'/>
    <var-decl name='to_rchan_file_size' type-id='66ebb994' mangled-name='to_rchan_file_size' visibility='default' elf-symbol-id='to_rchan_file_size'/>
    <var-decl name='to_rchan_future_new' type-id='f88f3ec5' mangled-name='to_rchan_future_new' visibility='default' elf-symbol-id='to_rchan_future_new'/>
    <var-decl name='to_rchan_gc_holders' type-id='44d04e17' mangled-name='to_rchan_gc_holders' visibility='default' elf-symbol-id='to_rchan_gc_holders'/>
    <var-decl name='to_rchan_gc_owned' type-id='8795e19d' mangled-name='to_rchan_gc_owned' visibility='default' elf-symbol-id='to_rchan_gc_owned'/>
    <var-decl name='to_rchan_gc_settle' type-id='96847b65' mangled-name='to_rchan_gc_settle' visibility='default' elf-symbol-id='to_rchan_gc_settle'/>
    <var-decl name='to_rchan_handle_new' type-id='61d9e971' mangled-name='to_rchan_handle_new' visibility='default' elf-symbol-id='to_rchan_handle_new'/>
    <var-decl name='to_rchan_indexpids' type-id='5596ab4c' mangled-name='to_rchan_indexpids' visibility='default' elf-symbol-id='to_rchan_indexpids'/>
    <var-decl name='to_rchan_init' type-id='914d3651' mangled-name='to_rchan_init' visibility='default' elf-symbol-id='to_rchan_init'/>
    <var-decl name='to_rchan_io_option_parse' type-id='732902ca' mangled-name='to_rchan_io_option_parse' visibility='default' elf-symbol-id='to_rchan_io_option_parse'/>
    <var-decl name='to_rchan_io_path_name' type-id='21f49df3' mangled-name='to_rchan_io_path_name' visibility='default' elf-symbol-id='to_rchan_io_path_name'/>
    <var-decl name='to_rchan_io_wait' type-id='713017c4' mangled-name='to_rchan_io_wait' visibility='default' elf-symbol-id='to_rchan_io_wait'/>
    <var-decl name='to_rchan_isready' type-id='aa05f3f0' mangled-name='to_rchan_isready' visibility='default' elf-symbol-id='to_rchan_isready'/>
    <var-decl name='to_rchan_isready_key_item' type-id='13f4be5e' mangled-name='to_rchan_isready_key_item' visibility='default' elf-symbol-id='to_rchan_isready_key_item'/>
    <var-decl name='to_rchan_join' type-id='4d1824c1' mangled-name='to_rchan_join' visibility='default' elf-symbol-id='to_rchan_join'/>
    <var-decl name='to_rchan_launch_run' type-id='c4431488' mangled-name='to_rchan_launch_run' visibility='default' elf-symbol-id='to_rchan_launch_run'/>
    <var-decl name='to_rchan_launcher_register' type-id='0dfb4d90' mangled-name='to_rchan_launcher_register' visibility='default' elf-symbol-id='to_rchan_launcher_register'/>
    <var-decl name='to_rchan_lease_attempt' type-id='8981a7db' mangled-name='to_rchan_lease_attempt' visibility='default' elf-symbol-id='to_rchan_lease_attempt'/>
    <var-decl name='to_rchan_lease_done' type-id='4f6114d5' mangled-name='to_rchan_lease_done' visibility='default' elf-symbol-id='to_rchan_lease_done'/>
    <var-decl name='to_rchan_lease_keep' type-id='e05587d7' mangled-name='to_rchan_lease_keep' visibility='default' elf-symbol-id='to_rchan_lease_keep'/>
    <var-decl name='to_rchan_lease_limit' type-id='4d1824c1' mangled-name='to_rchan_lease_limit' visibility='default' elf-symbol-id='to_rchan_lease_limit'/>
    <var-decl name='to_rchan_lease_reply_items' type-id='7205cd4e' mangled-name='to_rchan_lease_reply_items' visibility='default' elf-symbol-id='to_rchan_lease_reply_items'/>
    <var-decl name='to_rchan_lease_set_aside' type-id='e8724e78' mangled-name='to_rchan_lease_set_aside' visibility='default' elf-symbol-id='to_rchan_lease_set_aside'/>
    <var-decl name='to_rchan_lease_take' type-id='b3e525ca' mangled-name='to_rchan_lease_take' visibility='default' elf-symbol-id='to_rchan_lease_take'/>
    <var-decl name='to_rchan_lease_take_many' type-id='1f39d088' mangled-name='to_rchan_lease_take_many' visibility='default' elf-symbol-id='to_rchan_lease_take_many'/>
    <var-decl name='to_rchan_lease_value' type-id='cfad051f' mangled-name='to_rchan_lease_value' visibility='default' elf-symbol-id='to_rchan_lease_value'/>
    <var-decl name='to_rchan_list_new' type-id='48114119' mangled-name='to_rchan_list_new' visibility='default' elf-symbol-id='to_rchan_list_new'/>
    <var-decl name='to_rchan_load' type-id='70f1cfdb' mangled-name='to_rchan_load' visibility='default' elf-symbol-id='to_rchan_load'/>
    <var-decl name='to_rchan_load_check' type-id='8477d9b2' mangled-name='to_rchan_load_check' visibility='default' elf-symbol-id='to_rchan_load_check'/>
    <var-decl name='to_rchan_localindices' type-id='7f54fae7' mangled-name='to_rchan_localindices' visibility='default' elf-symbol-id='to_rchan_localindices'/>
    <var-decl name='to_rchan_lookup' type-id='5ba902e9' mangled-name='to_rchan_lookup' visibility='default' elf-symbol-id='to_rchan_lookup'/>
    <var-decl name='to_rchan_map_new' type-id='749fcc92' mangled-name='to_rchan_map_new' visibility='default' elf-symbol-id='to_rchan_map_new'/>
    <var-decl name='to_rchan_memory_available' type-id='0838a534' mangled-name='to_rchan_memory_available' visibility='default' elf-symbol-id='to_rchan_memory_available'/>
    <var-decl name='to_rchan_myid' type-id='1db260e5' mangled-name='to_rchan_myid' visibility='default' elf-symbol-id='to_rchan_myid'/>
    <var-decl name='to_rchan_notices' type-id='26b57e32' mangled-name='to_rchan_notices' visibility='default' elf-symbol-id='to_rchan_notices'/>
    <var-decl name='to_rchan_object_call_items' type-id='bc5c483b' mangled-name='to_rchan_object_call_items' visibility='default' elf-symbol-id='to_rchan_object_call_items'/>
    <var-decl name='to_rchan_object_new' type-id='5582a260' mangled-name='to_rchan_object_new' visibility='default' elf-symbol-id='to_rchan_object_new'/>
    <var-decl name='to_rchan_object_state' type-id='949e3717' mangled-name='to_rchan_object_state' visibility='default' elf-symbol-id='to_rchan_object_state'/>
    <var-decl name='to_rchan_owner' type-id='b9b212f5' mangled-name='to_rchan_owner' visibility='default' elf-symbol-id='to_rchan_owner'/>
    <var-decl name='to_rchan_pack_items' type-id='48114119' mangled-name='to_rchan_pack_items' visibility='default' elf-symbol-id='to_rchan_pack_items'/>
    <var-decl name='to_rchan_pmap' type-id='51fa02e3' mangled-name='to_rchan_pmap' visibility='default' elf-symbol-id='to_rchan_pmap'/>
    <var-decl name='to_rchan_pool_add' type-id='b188d19c' mangled-name='to_rchan_pool_add' visibility='default' elf-symbol-id='to_rchan_pool_add'/>
    <var-decl name='to_rchan_pool_new' type-id='99e3f55e' mangled-name='to_rchan_pool_new' visibility='default' elf-symbol-id='to_rchan_pool_new'/>
    <var-decl name='to_rchan_pool_put' type-id='b188d19c' mangled-name='to_rchan_pool_put' visibility='default' elf-symbol-id='to_rchan_pool_put'/>
    <var-decl name='to_rchan_pool_remote_do_items' type-id='90868aa9' mangled-name='to_rchan_pool_remote_do_items' visibility='default' elf-symbol-id='to_rchan_pool_remote_do_items'/>
    <var-decl name='to_rchan_pool_remotecall_fetch_items' type-id='b0a4c534' mangled-name='to_rchan_pool_remotecall_fetch_items' visibility='default' elf-symbol-id='to_rchan_pool_remotecall_fetch_items'/>
    <var-decl name='to_rchan_pool_remotecall_items' type-id='3ecf1e09' mangled-name='to_rchan_pool_remotecall_items' visibility='default' elf-symbol-id='to_rchan_pool_remotecall_items'/>
    <var-decl name='to_rchan_pool_remotecall_wait_items' type-id='3ecf1e09' mangled-name='to_rchan_pool_remotecall_wait_items' visibility='default' elf-symbol-id='to_rchan_pool_remotecall_wait_items'/>
    <var-decl name='to_rchan_pool_state' type-id='ac30c1d9' mangled-name='to_rchan_pool_state' visibility='default' elf-symbol-id='to_rchan_pool_state'/>
    <var-decl name='to_rchan_pool_take' type-id='b1b52ef5' mangled-name='to_rchan_pool_take' visibility='default' elf-symbol-id='to_rchan_pool_take'/>
    <var-decl name='to_rchan_pool_workers' type-id='7cb141d8' mangled-name='to_rchan_pool_workers' visibility='default' elf-symbol-id='to_rchan_pool_workers'/>
    <var-decl name='to_rchan_process_describe' type-id='5aa26ac4' mangled-name='to_rchan_process_describe' visibility='default' elf-symbol-id='to_rchan_process_describe'/>
    <var-decl name='to_rchan_process_is_local' type-id='eecade95' mangled-name='to_rchan_process_is_local' visibility='default' elf-symbol-id='to_rchan_process_is_local'/>
    <var-decl name='to_rchan_procs' type-id='c8e8c4f3' mangled-name='to_rchan_procs' visibility='default' elf-symbol-id='to_rchan_procs'/>
    <var-decl name='to_rchan_publish' type-id='9bf59e69' mangled-name='to_rchan_publish' visibility='default' elf-symbol-id='to_rchan_publish'/>
    <var-decl name='to_rchan_put_items' type-id='f840a608' mangled-name='to_rchan_put_items' visibility='default' elf-symbol-id='to_rchan_put_items'/>
    <var-decl name='to_rchan_put_many' type-id='f4c95734' mangled-name='to_rchan_put_many' visibility='default' elf-symbol-id='to_rchan_put_many'/>
    <var-decl name='to_rchan_register' type-id='454fe900' mangled-name='to_rchan_register' visibility='default' elf-symbol-id='to_rchan_register'/>
    <var-decl name='to_rchan_register_channel_type' type-id='9fa1e11c' mangled-name='to_rchan_register_channel_type' visibility='default' elf-symbol-id='to_rchan_register_channel_type'/>
    <var-decl name='to_rchan_register_format' type-id='82093c39' mangled-name='to_rchan_register_format' visibility='default' elf-symbol-id='to_rchan_register_format'/>
    <var-decl name='to_rchan_register_tile_function' type-id='0cc7d4bb' mangled-name='to_rchan_register_tile_function' visibility='default' elf-symbol-id='to_rchan_register_tile_function'/>
    <var-decl name='to_rchan_release' type-id='b7f9d8e6' mangled-name='to_rchan_release' visibility='default' elf-symbol-id='to_rchan_release'/>
    <var-decl name='to_rchan_release_at' type-id='b7f9d8e6' mangled-name='to_rchan_release_at' visibility='default' elf-symbol-id='to_rchan_release_at'/>
    <var-decl name='to_rchan_remote_do_items' type-id='0ddfaab9' mangled-name='to_rchan_remote_do_items' visibility='default' elf-symbol-id='to_rchan_remote_do_items'/>
    <var-decl name='to_rchan_remotecall_fetch_items' type-id='2b627ba4' mangled-name='to_rchan_remotecall_fetch_items' visibility='default' elf-symbol-id='to_rchan_remotecall_fetch_items'/>
    <var-decl name='to_rchan_remotecall_items' type-id='9e2d7b59' mangled-name='to_rchan_remotecall_items' visibility='default' elf-symbol-id='to_rchan_remotecall_items'/>
    <var-decl name='to_rchan_remotecall_wait_items' type-id='9e2d7b59' mangled-name='to_rchan_remotecall_wait_items' visibility='default' elf-symbol-id='to_rchan_remotecall_wait_items'/>
    <var-decl name='to_rchan_retain' type-id='b7f9d8e6' mangled-name='to_rchan_retain' visibility='default' elf-symbol-id='to_rchan_retain'/>
    <var-decl name='to_rchan_rmprocs' type-id='74ba4eaf' mangled-name='to_rchan_rmprocs' visibility='default' elf-symbol-id='to_rchan_rmprocs'/>
    <var-decl name='to_rchan_run_on_node' type-id='96847b65' mangled-name='to_rchan_run_on_node' visibility='default' elf-symbol-id='to_rchan_run_on_node'/>
    <var-decl name='to_rchan_sdata' type-id='e0ad08d4' mangled-name='to_rchan_sdata' visibility='default' elf-symbol-id='to_rchan_sdata'/>
    <var-decl name='to_rchan_segment_map' type-id='d75dd4ce' mangled-name='to_rchan_segment_map' visibility='default' elf-symbol-id='to_rchan_segment_map'/>
    <var-decl name='to_rchan_segment_new' type-id='5f85960e' mangled-name='to_rchan_segment_new' visibility='default' elf-symbol-id='to_rchan_segment_new'/>
    <var-decl name='to_rchan_segment_populate' type-id='da21a804' mangled-name='to_rchan_segment_populate' visibility='default' elf-symbol-id='to_rchan_segment_populate'/>
    <var-decl name='to_rchan_segment_size' type-id='86a5cc97' mangled-name='to_rchan_segment_size' visibility='default' elf-symbol-id='to_rchan_segment_size'/>
    <var-decl name='to_rchan_select' type-id='b1f32c94' mangled-name='to_rchan_select' visibility='default' elf-symbol-id='to_rchan_select'/>
    <var-decl name='to_rchan_set_cancellable' type-id='88c6b12a' mangled-name='to_rchan_set_cancellable' visibility='default' elf-symbol-id='to_rchan_set_cancellable'/>
    <var-decl name='to_rchan_set_capacity' type-id='7f4bc540' mangled-name='to_rchan_set_capacity' visibility='default' elf-symbol-id='to_rchan_set_capacity'/>
    <var-decl name='to_rchan_set_interrupt' type-id='88e5389d' mangled-name='to_rchan_set_interrupt' visibility='default' elf-symbol-id='to_rchan_set_interrupt'/>
    <var-decl name='to_rchan_set_label' type-id='9be5581f' mangled-name='to_rchan_set_label' visibility='default' elf-symbol-id='to_rchan_set_label'/>
    <var-decl name='to_rchan_shared_array_dtype' type-id='dfa768d4' mangled-name='to_rchan_shared_array_dtype' visibility='default' elf-symbol-id='to_rchan_shared_array_dtype'/>
    <var-decl name='to_rchan_shared_array_length' type-id='5596ab4d' mangled-name='to_rchan_shared_array_length' visibility='default' elf-symbol-id='to_rchan_shared_array_length'/>
    <var-decl name='to_rchan_shared_array_locate' type-id='78a5bcc1' mangled-name='to_rchan_shared_array_locate' visibility='default' elf-symbol-id='to_rchan_shared_array_locate'/>
    <var-decl name='to_rchan_shared_array_nbytes' type-id='ec7ab753' mangled-name='to_rchan_shared_array_nbytes' visibility='default' elf-symbol-id='to_rchan_shared_array_nbytes'/>
    <var-decl name='to_rchan_shared_array_ndim' type-id='5596ab4c' mangled-name='to_rchan_shared_array_ndim' visibility='default' elf-symbol-id='to_rchan_shared_array_ndim'/>
    <var-decl name='to_rchan_shared_array_new' type-id='0391df65' mangled-name='to_rchan_shared_array_new' visibility='default' elf-symbol-id='to_rchan_shared_array_new'/>
    <var-decl name='to_rchan_shared_array_procs' type-id='11585b78' mangled-name='to_rchan_shared_array_procs' visibility='default' elf-symbol-id='to_rchan_shared_array_procs'/>
    <var-decl name='to_rchan_shared_array_shape' type-id='e97de3c0' mangled-name='to_rchan_shared_array_shape' visibility='default' elf-symbol-id='to_rchan_shared_array_shape'/>
    <var-decl name='to_rchan_shutdown' type-id='ce9c64d2' mangled-name='to_rchan_shutdown' visibility='default' elf-symbol-id='to_rchan_shutdown'/>
    <var-decl name='to_rchan_snapshot' type-id='f5d0e206' mangled-name='to_rchan_snapshot' visibility='default' elf-symbol-id='to_rchan_snapshot'/>
    <var-decl name='to_rchan_source_layout' type-id='3b15e9db' mangled-name='to_rchan_source_layout' visibility='default' elf-symbol-id='to_rchan_source_layout'/>
    <var-decl name='to_rchan_source_open' type-id='b7de1892' mangled-name='to_rchan_source_open' visibility='default' elf-symbol-id='to_rchan_source_open'/>
    <var-decl name='to_rchan_source_open_with' type-id='02652e78' mangled-name='to_rchan_source_open_with' visibility='default' elf-symbol-id='to_rchan_source_open_with'/>
    <var-decl name='to_rchan_source_shards' type-id='48ef3815' mangled-name='to_rchan_source_shards' visibility='default' elf-symbol-id='to_rchan_source_shards'/>
    <var-decl name='to_rchan_source_warning' type-id='5ba0093e' mangled-name='to_rchan_source_warning' visibility='default' elf-symbol-id='to_rchan_source_warning'/>
    <var-decl name='to_rchan_span_begin' type-id='1db260e6' mangled-name='to_rchan_span_begin' visibility='default' elf-symbol-id='to_rchan_span_begin'/>
    <var-decl name='to_rchan_span_end' type-id='3a15c149' mangled-name='to_rchan_span_end' visibility='default' elf-symbol-id='to_rchan_span_end'/>
    <var-decl name='to_rchan_status_name' type-id='953d9f27' mangled-name='to_rchan_status_name' visibility='default' elf-symbol-id='to_rchan_status_name'/>
    <var-decl name='to_rchan_take_key_outs' type-id='420ff677' mangled-name='to_rchan_take_key_outs' visibility='default' elf-symbol-id='to_rchan_take_key_outs'/>
    <var-decl name='to_rchan_take_many' type-id='0edd5e21' mangled-name='to_rchan_take_many' visibility='default' elf-symbol-id='to_rchan_take_many'/>
    <var-decl name='to_rchan_take_outs' type-id='2d37787f' mangled-name='to_rchan_take_outs' visibility='default' elf-symbol-id='to_rchan_take_outs'/>
    <var-decl name='to_rchan_text_new' type-id='ca9dde31' mangled-name='to_rchan_text_new' visibility='default' elf-symbol-id='to_rchan_text_new'/>
    <var-decl name='to_rchan_tile_export' type-id='d54a581e' mangled-name='to_rchan_tile_export' visibility='default' elf-symbol-id='to_rchan_tile_export'/>
    <var-decl name='to_rchan_topology_get' type-id='b25b8481' mangled-name='to_rchan_topology_get' visibility='default' elf-symbol-id='to_rchan_topology_get'/>
    <var-decl name='to_rchan_traffic_so_far' type-id='a0827de0' mangled-name='to_rchan_traffic_so_far' visibility='default' elf-symbol-id='to_rchan_traffic_so_far'/>
    <var-decl name='to_rchan_unpack_outs' type-id='649d1cc7' mangled-name='to_rchan_unpack_outs' visibility='default' elf-symbol-id='to_rchan_unpack_outs'/>
    <var-decl name='to_rchan_unpublish' type-id='a8cf5d5d' mangled-name='to_rchan_unpublish' visibility='default' elf-symbol-id='to_rchan_unpublish'/>
    <var-decl name='to_rchan_value_at_outs' type-id='c3eac335' mangled-name='to_rchan_value_at_outs' visibility='default' elf-symbol-id='to_rchan_value_at_outs'/>
    <var-decl name='to_rchan_value_bytes' type-id='8f31a16f' mangled-name='to_rchan_value_bytes' visibility='default' elf-symbol-id='to_rchan_value_bytes'/>
    <var-decl name='to_rchan_value_get_outs' type-id='2994213a' mangled-name='to_rchan_value_get_outs' visibility='default' elf-symbol-id='to_rchan_value_get_outs'/>
    <var-decl name='to_rchan_value_json' type-id='d9ec6038' mangled-name='to_rchan_value_json' visibility='default' elf-symbol-id='to_rchan_value_json'/>
    <var-decl name='to_rchan_value_key' type-id='fb997b4a' mangled-name='to_rchan_value_key' visibility='default' elf-symbol-id='to_rchan_value_key'/>
    <var-decl name='to_rchan_value_kind' type-id='b0c61905' mangled-name='to_rchan_value_kind' visibility='default' elf-symbol-id='to_rchan_value_kind'/>
    <var-decl name='to_rchan_value_length' type-id='393c6903' mangled-name='to_rchan_value_length' visibility='default' elf-symbol-id='to_rchan_value_length'/>
    <var-decl name='to_rchan_wait' type-id='edcb49df' mangled-name='to_rchan_wait' visibility='default' elf-symbol-id='to_rchan_wait'/>
    <var-decl name='to_rchan_wait_key_item' type-id='30f8e179' mangled-name='to_rchan_wait_key_item' visibility='default' elf-symbol-id='to_rchan_wait_key_item'/>
    <var-decl name='to_rchan_watch_new' type-id='431131d7' mangled-name='to_rchan_watch_new' visibility='default' elf-symbol-id='to_rchan_watch_new'/>
    <var-decl name='to_rchan_workers' type-id='c8e8c4f3' mangled-name='to_rchan_workers' visibility='default' elf-symbol-id='to_rchan_workers'/>
    <var-decl name='to_rchan_write_shards' type-id='11b54a57' mangled-name='to_rchan_write_shards' visibility='default' elf-symbol-id='to_rchan_write_shards'/>
    <function-type size-in-bits='64' id='b9c9a5c0'>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='0a76c370'>
      <parameter type-id='c894953d'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='8d85ed5d'>
      <parameter type-id='d6cf90f6'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='36723705'>
      <parameter type-id='561b32c2'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='650ab529'>
      <parameter type-id='95e97e5e'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='9b3b543e'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='2bea70f6'>
      <parameter type-id='b5380f1a'/>
      <return type-id='b17be935'/>
    </function-type>
    <function-type size-in-bits='64' id='7b296833'>
      <parameter type-id='743edc46'/>
      <return type-id='5c825ebc'/>
    </function-type>
    <function-type size-in-bits='64' id='5592a65e'>
      <return type-id='b0486504'/>
    </function-type>
    <function-type size-in-bits='64' id='403dbc71'>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='609dbe7c'>
      <parameter type-id='adb792ba'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='cf7d3f9a'>
      <parameter type-id='743edc46'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='6230e134'>
      <parameter type-id='8a7db958'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='cbd86dbf'>
      <parameter type-id='a75baf47'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='6d1cefc3'>
      <parameter type-id='907aa3d1'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='cf50d796'>
      <parameter type-id='b5380f1a'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='cec98de8'>
      <parameter type-id='adb792ba'/>
      <return type-id='505bed1a'/>
    </function-type>
    <function-type size-in-bits='64' id='08ef4fd6'>
      <parameter type-id='743edc46'/>
      <return type-id='505bed1a'/>
    </function-type>
    <function-type size-in-bits='64' id='b534c887'>
      <parameter type-id='8a7db958'/>
      <return type-id='0fc3cc45'/>
    </function-type>
    <function-type size-in-bits='64' id='3e2b215b'>
      <parameter type-id='c36c105d'/>
      <return type-id='0289cde0'/>
    </function-type>
    <function-type size-in-bits='64' id='7c44638d'>
      <parameter type-id='c36c105d'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='6a24a994'/>
    </function-type>
    <function-type size-in-bits='64' id='27a163cd'>
      <return type-id='808695f2'/>
    </function-type>
    <function-type size-in-bits='64' id='17f4d3f3'>
      <parameter type-id='c7b27233'/>
      <return type-id='808695f2'/>
    </function-type>
    <function-type size-in-bits='64' id='21d54209'>
      <parameter type-id='808695f2'/>
      <return type-id='5e1cc0ed'/>
    </function-type>
    <function-type size-in-bits='64' id='5bcd7cb8'>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='7724a5b2'>
      <parameter type-id='feb94d47'/>
      <parameter type-id='c36c105d'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='536d77dc'>
      <parameter type-id='feb94d47'/>
      <parameter type-id='251542ab'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='05df1c24'>
      <parameter type-id='75a84419'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='87bd9bba'>
      <parameter type-id='75a84419'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='3f68f39f'>
      <parameter type-id='75a84419'/>
      <parameter type-id='dda4c859'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='32e685c2'>
      <parameter type-id='75a84419'/>
      <parameter type-id='8319189e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='a38e8f61'>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='79720f5c'>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='eb18ff90'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='fab3405d'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='808695f2'/>
      <parameter type-id='04e9048a'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='bebce2e3'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='4e23d223'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='b6eb8b4d'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='13eecd0d'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='35b49c1e'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='70e02204'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='4877933f'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='019acc73'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='a07e6f03'>
      <parameter type-id='80f4b756'/>
      <parameter is-variadic='yes'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='51366c75'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='2bf424db'>
      <parameter type-id='6d60f45d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='da4c8ef2'>
      <parameter type-id='3ec532cb'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='5de98ed4'>
      <parameter type-id='c36c105d'/>
      <parameter type-id='5c825ebc'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='02f5984d'>
      <parameter type-id='2f46613e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='7f7a4d3e'>
      <parameter type-id='3a9ab098'/>
      <parameter type-id='13956559'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='d525c6d3'>
      <parameter type-id='3a9ab098'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='068dc056'>
      <parameter type-id='5ef0200f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='b0f57d8b'>
      <parameter type-id='8c7dd7ba'/>
      <parameter type-id='dc1a3089'/>
      <parameter type-id='63e171df'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='cf21b1c5'>
      <parameter type-id='d6cf90f6'/>
      <parameter type-id='0e96420b'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='46bcf1c7'>
      <parameter type-id='251542ab'/>
      <parameter type-id='808695f2'/>
      <parameter type-id='0e96420b'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='114d87f7'>
      <parameter type-id='6a24a994'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='5935d475'>
      <parameter type-id='704ceeba'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='f13f7376'>
      <parameter type-id='808695f2'/>
      <parameter type-id='7d3cd834'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='87602c90'>
      <parameter type-id='808695f2'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='fcdb36d9'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='aad2a3cb'>
      <parameter type-id='808695f2'/>
      <parameter type-id='fcdb36d9'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='b09df409'>
      <parameter type-id='808695f2'/>
      <parameter type-id='0e96420b'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='c3161970'>
      <parameter type-id='808695f2'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='7d3cd834'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='762ad1c9'>
      <parameter type-id='808695f2'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='fcdb36d9'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='9b00544b'>
      <parameter type-id='808695f2'/>
      <parameter type-id='63e171df'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='b2d88411'>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='523fa777'>
      <parameter type-id='7292109c'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='337ce5dd'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='9b23c9ad'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='a8419bed'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='1c6469fa'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='782f5cc6'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='4d82a98a'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='53921962'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='50e3c271'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='ed7b8ac9'>
      <parameter type-id='f6d329a3'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='505bed1a'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='d39c5282'>
      <parameter type-id='5fb3f1d8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='0e96420b'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='895c5dc0'>
      <parameter type-id='87ecf465'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='8aee4325'>
      <parameter type-id='87ecf465'/>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='b7e0ac69'>
      <parameter type-id='87ecf465'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='ed49b470'>
      <parameter type-id='87ecf465'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='12611ebc'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='1a56e100'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='defdb11d'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='1a56e100'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='6c20666b'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='1a56e100'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='fcdb36d9'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='c18dc915'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='9867287d'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='a06db70b'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='fcdb36d9'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='951109a8'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='4ac47b8c'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='416de544'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='13eecd0d'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='a2255585'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='0a48ffdc'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='7d19586a'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='d9abce36'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='9095f86e'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='0e96420b'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='a363a38d'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='0e96420b'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='78c01427'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='e7758a6e'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='a111539e'>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='4ac47b8c'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='aaa8226f'>
      <parameter type-id='43937c46'/>
      <parameter type-id='8a7db958'/>
      <parameter type-id='39a0600c'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='c541c4b8'>
      <parameter type-id='5cff8528'/>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='42f99887'>
      <parameter type-id='773fe890'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7a9dcaec'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='35567991'>
      <parameter type-id='b5380f1a'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='056a0cec'>
      <parameter type-id='5dbe4141'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='cb928b01'>
      <parameter type-id='fd80fb71'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='121fecfd'>
      <parameter type-id='fd80fb71'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='37eeb055'>
      <parameter type-id='fd80fb71'/>
      <parameter type-id='8319189e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='f80c2412'>
      <parameter type-id='23887b94'/>
      <parameter type-id='b5380f1a'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='abb4b30a'>
      <parameter type-id='b6a622b6'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='233a3398'>
      <parameter type-id='471b93d3'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='078ce9b1'>
      <parameter type-id='bb17fdee'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='ed054924'>
      <parameter type-id='bb17fdee'/>
      <parameter type-id='13eecd0d'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='3d8ae713'>
      <parameter type-id='bb17fdee'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='742cce40'>
      <parameter type-id='800c4366'/>
      <parameter type-id='8a7db958'/>
      <parameter type-id='39a0600c'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='54a000c6'>
      <parameter type-id='5d678d09'/>
      <parameter type-id='dc1a3089'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='0c8a8a6c'>
      <parameter type-id='1481e35c'/>
      <parameter type-id='5a66aec6'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='18f1e485'>
      <parameter type-id='8319189e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='21822dca'>
      <parameter type-id='8319189e'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='54caaec6'>
      <parameter type-id='8319189e'/>
      <parameter type-id='7292109c'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='6b5cde21'>
      <parameter type-id='8319189e'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='7292109c'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='62508b3c'>
      <parameter type-id='76d28413'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='da92d542'>
      <parameter type-id='471f03ab'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='2e77465c'>
      <parameter type-id='471f03ab'/>
      <parameter type-id='63e171df'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='b7d43070'>
      <parameter type-id='3318e2dd'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='5f662dac'>
      <parameter type-id='3318e2dd'/>
      <parameter type-id='5c825ebc'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='498f042d'>
      <parameter type-id='3318e2dd'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='1d569fb7'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='e182fbda'>
      <parameter type-id='3318e2dd'/>
      <parameter type-id='ac14b9a1'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='dc988111'>
      <parameter type-id='7b5e6dc5'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='319c396d'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='ae9c8935'>
      <parameter type-id='7460ca6d'/>
      <parameter type-id='5c825ebc'/>
      <parameter type-id='78c01427'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='0f2f8760'>
      <parameter type-id='d19f27ef'/>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='15e3ff0e'>
      <parameter type-id='d19f27ef'/>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='3f73d37b'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='dde1fda6'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3f73d37b'/>
      <parameter type-id='39a0600c'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='6cd87c5f'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='808695f2'/>
      <parameter type-id='d10bd42a'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='59818565'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='6f74d67e'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='c36c105d'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='808695f2'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='bd5f915b'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='c36c105d'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='808695f2'/>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='04efd190'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='02f69e41'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='699123e5'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='25fafa92'>
      <parameter type-id='0e96420b'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='cb7bb283'>
      <parameter type-id='ac018f19'/>
      <parameter type-id='10928e88'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='6abcaa3f'>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='808695f2'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='25539ded'>
      <parameter type-id='63e171df'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b7f9d8e6'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='5571d32e'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='d8e6b335'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='3a683073'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='80f4b756'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='5bd4f18b'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='1a93ffbb'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='7292109c'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='78c01427'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='38a626d6'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='b218db2e'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='fc7ca38d'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='fcdb36d9'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='907aa3d1'/>
    </function-type>
    <function-type size-in-bits='64' id='276427e1'>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='276427e2'>
      <return type-id='9da381c4'/>
    </function-type>
    <function-type size-in-bits='64' id='296708cc'>
      <parameter type-id='adb792ba'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e3ff1b37'>
      <parameter type-id='c7b27233'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='82c32bea'>
      <parameter type-id='743edc46'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='82c32beb'>
      <parameter type-id='743edc46'/>
      <return type-id='9da381c4'/>
    </function-type>
    <function-type size-in-bits='64' id='9efbfb11'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ae2eaa42'>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='d2d151bb'>
      <parameter type-id='adb792ba'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='c644cb2a'>
      <parameter type-id='fb7f52b9'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='6bea820b'>
      <parameter type-id='960063e6'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='49a386af'>
      <parameter type-id='743edc46'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='62534c86'>
      <parameter type-id='743edc46'/>
      <parameter type-id='7292109c'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='1f969681'>
      <parameter type-id='8a7db958'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='fbd8ccaf'>
      <parameter type-id='808695f2'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='0c6088af'>
      <parameter type-id='7292109c'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='2ea97d28'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='c9756ce9'>
      <parameter type-id='0bec2760'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='8fce7c36'>
      <parameter type-id='2f113e05'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='943056b5'>
      <parameter type-id='9da381c4'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='7725dd20'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='907aa3d1'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='a5e4fe8e'>
      <parameter type-id='3318e2dd'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c5c76c9c'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='b3c257ff'>
      <parameter type-id='adb792ba'/>
      <return type-id='eaa32e2f'/>
    </function-type>
    <function-type size-in-bits='64' id='428f51f3'>
      <parameter type-id='808695f2'/>
      <return type-id='eaa32e2f'/>
    </function-type>
    <function-type size-in-bits='64' id='502e91c4'>
      <parameter type-id='a73d819b'/>
      <return type-id='eaa32e2f'/>
    </function-type>
    <function-type size-in-bits='64' id='4b2ce3b2'>
      <parameter type-id='7460ca6d'/>
      <return type-id='eaa32e2f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
