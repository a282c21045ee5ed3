/* Tiles that stay on the workers that read them, and the calls that reach them; see resident.h. */
#include "loaders/load/resident.h"

#include "loaders/base/support.h"
#include "loaders/load/outcome.h"
#include "loaders/load/tile_function.h"

#define DIGEST_FUNCTION "rchan.load.digest"
#define APPLY_FUNCTION "rchan.load.apply"

/* Rows are fetched in slices of this size, so that a fetch needs little memory besides the caller's
 * buffer. */
#define SLICE_BYTES (8 * MIB)

struct resident {
    const struct load_spec *spec;
    struct region region;
};

static void destroy(void *state) {
    struct resident *resident = state;
    rchan_release(resident->spec);
    rchan_release(resident->region.block);
    free(resident);
}

static rchan_status read_slice(const rchan_value *args, rchan_value **result, void *state) {
    const struct resident *resident = state;
    RCHAN_AUTO rchan_array *slice = NULL;
    size_t offset = 0;
    int64_t size = 0;
    TRY(rchan_unpack(args, &offset, &size));
    TRY(rchan_array_new(&slice, "uint8", 1, &size));
    TRY(block_read(resident->region.block, offset, size, rchan_array_mutable(slice)));
    return rchan_pack(result, slice);
}

static size_t size_of(const void *state) { return ((const struct resident *)state)->region.size; }

static const rchan_method methods[] = {{"read", read_slice}, {NULL, NULL}};
static const rchan_object_type resident_type = {"tile", methods, destroy, size_of};

rchan_status resident_new(rchan_object **out, const struct load_spec *spec, size_t tile,
                          const struct block *block) {
    struct resident *resident = malloc(sizeof *resident);
    if (!resident)
        return fail_memory();
    rchan_retain(spec);
    rchan_retain(block);
    *resident = (struct resident){spec, spec_tile_region(spec, tile, block)};
    rchan_status status = rchan_object_new(out, &resident_type, resident);
    if (status)
        destroy(resident);
    return status;
}

rchan_status resident_read(rchan_object *tile, size_t offset, size_t size, char *to) {
    for (size_t done = 0; done < size; done += SLICE_BYTES) {
        RCHAN_AUTO rchan_array *slice = NULL;
        size_t part = MIN(size - done, SLICE_BYTES);
        TRY(rchan_object_call(&slice, tile, "read", offset + done, part));
        memcpy(to + done, rchan_array_data(slice), part);
    }
    return RCHAN_OK;
}

static rchan_status digest_resident(rchan_value **out, const rchan_value *args) {
    RCHAN_AUTO rchan_object *tile = NULL;
    struct resident *resident = NULL;
    struct digest digest;
    TRY(rchan_unpack(args, &tile));
    TRY(rchan_object_state(tile, &resident_type, (void **)&resident));
    TRY(digest_tile(&digest, resident->spec, resident->region));
    return digest_pack(out, &digest);
}

static rchan_status apply_to_resident(rchan_value **out, const rchan_value *args) {
    RCHAN_AUTO rchan_object *tile = NULL;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *its_args = NULL;
    struct resident *resident = NULL;
    TRY(rchan_unpack(args, &tile, &function, &its_args));
    TRY(rchan_object_state(tile, &resident_type, (void **)&resident));
    return tile_function_run(out, function, its_args, resident->spec, resident->region, true);
}

/* These two are the remote calls, which run on the tile's worker and return an outcome. */
static rchan_status digest_here(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_value *packed = NULL;
    rchan_status status = digest_resident(&packed, args);
    return outcome_pack(result, status, packed);
}

static rchan_status apply_here(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_value *value = NULL;
    rchan_status status = apply_to_resident(&value, args);
    return outcome_pack(result, status, value);
}

__attribute__((constructor)) static void register_functions(void) {
    rchan_register(APPLY_FUNCTION, apply_here, NULL);
    rchan_register(DIGEST_FUNCTION, digest_here, NULL);
}

rchan_status resident_start_digest(rchan_future **out, rchan_object *tile) {
    return rchan_remotecall(out, rchan_owner(tile), DIGEST_FUNCTION, tile);
}

rchan_status resident_start_function(rchan_future **out, rchan_object *tile, const char *function,
                                     const rchan_value *args) {
    return rchan_remotecall(out, rchan_owner(tile), APPLY_FUNCTION, tile, function, args);
}
