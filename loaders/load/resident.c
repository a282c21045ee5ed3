#include "loaders/load/resident.h"

#include "loaders/base/support.h"
#include "loaders/load/outcome.h"
#include "loaders/load/tile_function.h"

#define DIGEST_FUNCTION "rchan.load.digest"
#define APPLY_FUNCTION "rchan.load.apply"

/* Rows travel in pieces, so that a fetch needs little memory beside its buffer. */
#define PIECE_BYTES (8 * MIB)

struct resident {
    const struct job *job;
    struct span span;
};

static void destroy(void *state) {
    struct resident *resident = state;
    rchan_release(resident->job);
    rchan_release(resident->span.block);
    free(resident);
}

static rchan_status read_piece(const rchan_value *args, rchan_value **result, void *state) {
    const struct resident *resident = state;
    RCHAN_AUTO rchan_array *piece = NULL;
    size_t offset = 0;
    int64_t size = 0;
    rchan_status status = rchan_unpack(args, &offset, &size);
    if (status || (status = rchan_array_new(&piece, "uint8", 1, &size)) ||
        (status = block_read(resident->span.block, offset, size, rchan_array_mutable(piece))))
        return status;
    return rchan_pack(result, piece);
}

static size_t size_of(const void *state) { return ((const struct resident *)state)->span.size; }

static const rchan_method methods[] = {{"read", read_piece}, {NULL, NULL}};
static const rchan_object_type resident_type = {"tile", methods, destroy, size_of};

rchan_status resident_new(rchan_object **out, const struct job *job, size_t tile,
                          const struct block *block) {
    struct resident *resident = malloc(sizeof *resident);
    if (!resident)
        return fail_allocation();
    rchan_retain(job);
    rchan_retain(block);
    *resident = (struct resident){job, spec_tile_region(job, tile, block)};
    rchan_status status = rchan_object_new(out, &resident_type, resident);
    if (status)
        destroy(resident);
    return status;
}

rchan_status resident_read(rchan_object *tile, size_t offset, size_t size, char *to) {
    rchan_status status = RCHAN_OK;
    for (size_t done = 0; !status && done < size; done += PIECE_BYTES) {
        RCHAN_AUTO rchan_array *piece = NULL;
        size_t part = MIN(size - done, PIECE_BYTES);
        if (!(status = rchan_object_call(&piece, tile, "read", offset + done, part)))
            memcpy(to + done, rchan_array_data(piece), part);
    }
    return status;
}

static rchan_status digest_here(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_object *tile = NULL;
    RCHAN_AUTO rchan_value *packed = NULL;
    struct resident *resident = NULL;
    struct digest digest;
    rchan_status status = rchan_unpack(args, &tile);
    if (!status && !(status = rchan_object_state(tile, &resident_type, (void **)&resident)) &&
        !(status = digest_tile(&digest, resident->job, resident->span)))
        status = digest_pack(&packed, &digest);
    return outcome_pack(result, status, packed);
}

static rchan_status apply_here(const rchan_value *args, rchan_value **result, void *context) {
    (void)context;
    RCHAN_AUTO rchan_object *tile = NULL;
    RCHAN_AUTO const char *function = NULL;
    RCHAN_AUTO rchan_value *its_args = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    struct resident *resident = NULL;
    rchan_status status = rchan_unpack(args, &tile, &function, &its_args);
    if (!status && !(status = rchan_object_state(tile, &resident_type, (void **)&resident)))
        status = tile_function_run(&value, function, its_args, resident->job, resident->span, true);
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
