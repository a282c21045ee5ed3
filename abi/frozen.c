/* What programs that are already compiled rely on: the sizes of the public structs, and the calls
 * from before their options had a size. These numbers never change. docs/building.md says how a
 * struct can grow, and check.py reads the list of those that may. */
#include <rchan/rchan.h>

/* The sizes are those of 64-bit systems. */
#define FROZEN(type, bytes) \
    _Static_assert(sizeof(void *) != 8 || sizeof(type) == (bytes), #type " must keep its size")

/* Defines the size that the struct had when `last` was its last field, less any padding. */
#define GROWS(type, last, bytes)                                                               \
    enum { first_size_of_##type = offsetof(type, last) + sizeof(__typeof__((type){0}.last)) }; \
    _Static_assert(sizeof(void *) != 8 || first_size_of_##type == (bytes),                     \
                   #type " can gain fields only at its end")

FROZEN(rchan_batches_plan, 32);
FROZEN(rchan_channel_type, 64);
FROZEN(rchan_const_memory_, 16);
FROZEN(rchan_conversion, 24);
FROZEN(rchan_core, 16);
FROZEN(rchan_dtype, 96);
FROZEN(rchan_entry, 24);
FROZEN(rchan_format, 64);
FROZEN(rchan_gpu, 20);
FROZEN(rchan_host, 24);
FROZEN(rchan_io_counters, 80);
FROZEN(rchan_io_options, 48);
FROZEN(rchan_item, 16);
FROZEN(rchan_launch_request, 40);
FROZEN(rchan_launcher, 32);
FROZEN(rchan_layout, 48);
FROZEN(rchan_load_plan, 264);
FROZEN(rchan_load_report, 240);
FROZEN(rchan_memory_, 16);
FROZEN(rchan_method, 16);
FROZEN(rchan_node, 24);
FROZEN(rchan_object_type, 32);
FROZEN(rchan_out, 16);
FROZEN(rchan_pmap_failure, 32);
FROZEN(rchan_position, 16);
FROZEN(rchan_process_info, 268);
FROZEN(rchan_range, 16);
FROZEN(rchan_stats, 48);
FROZEN(rchan_stored_array, 576);
FROZEN(rchan_tensor, 128);
FROZEN(rchan_tile, 88);
FROZEN(rchan_tile_report, 144);
FROZEN(rchan_token, 16);
FROZEN(rchan_topology, 40);
FROZEN(rchan_traffic, 16);
FROZEN(rchan_write_options, 32);

GROWS(rchan_batches_options, threads, 68);
GROWS(rchan_everywhere_options, context, 40);
GROWS(rchan_journal_options, retry_failed, 1);
GROWS(rchan_launch, unencrypted, 81);
GROWS(rchan_lease_options, context, 24);
GROWS(rchan_load_options, io, 152);
GROWS(rchan_pmap_options, partial, 72);
GROWS(rchan_pool_options, state, 24);
GROWS(rchan_shard_file, state, 56);
GROWS(rchan_shared_array_options, node, 60);
GROWS(rchan_source_options, offset, 56);

const char *rchan_version(void) { return RCHAN_VERSION; }

/* The parentheses keep the macros of these names from being expanded. */

rchan_status(rchan_addprocs)(int count, const rchan_launch *options) {
    return rchan_addprocs_sized(count, options, first_size_of_rchan_launch);
}

rchan_status(rchan_doctor)(rchan_value **out, const char *path, const rchan_source_options *source,
                           const rchan_load_options *load) {
    return rchan_doctor_sized(out, path, source, load, first_size_of_rchan_source_options,
                              first_size_of_rchan_load_options);
}

rchan_status(rchan_everywhere_with)(const char *function, const rchan_value *args,
                                    const rchan_everywhere_options *options) {
    return rchan_everywhere_with_sized(function, args, options,
                                       first_size_of_rchan_everywhere_options);
}

rchan_status(rchan_load)(rchan_dataset **out, const rchan_source *source,
                         const rchan_load_options *options) {
    return rchan_load_sized(out, source, options, first_size_of_rchan_load_options);
}

rchan_status(rchan_load_check)(rchan_load_plan *out, const rchan_source *source,
                               const rchan_load_options *options, int workers) {
    return rchan_load_check_sized(out, source, options, workers, first_size_of_rchan_load_options);
}

rchan_status(rchan_pmap)(rchan_value **out, const char *function, const rchan_value *list,
                         const rchan_pmap_options *options) {
    return rchan_pmap_sized(out, function, list, options, first_size_of_rchan_pmap_options);
}

rchan_status(rchan_pool_new)(rchan_pool **out, const rchan_pool_options *options) {
    return rchan_pool_new_sized(out, options, first_size_of_rchan_pool_options);
}

rchan_status(rchan_shared_array_new)(rchan_shared_array **out, const char *dtype, int ndim,
                                     const int64_t *shape,
                                     const rchan_shared_array_options *options) {
    return rchan_shared_array_new_sized(out, dtype, ndim, shape, options,
                                        first_size_of_rchan_shared_array_options);
}

rchan_status(rchan_source_open_all)(rchan_source **out, const char *const *paths, size_t count,
                                    const rchan_source_options *options, const char *const *names,
                                    size_t name_count) {
    return rchan_source_open_all_sized(out, paths, count, options, names, name_count,
                                       first_size_of_rchan_source_options);
}

rchan_status(rchan_source_open_list)(rchan_source **out, const char *const *paths, size_t count,
                                     const rchan_source_options *options, const char *const *names,
                                     size_t name_count, int flags) {
    return rchan_source_open_list_sized(out, paths, count, options, names, name_count, flags,
                                        first_size_of_rchan_source_options);
}

rchan_status(rchan_source_open_with)(rchan_source **out, const char *const *paths, size_t count,
                                     const rchan_source_options *options) {
    return rchan_source_open_with_sized(out, paths, count, options,
                                        first_size_of_rchan_source_options);
}
