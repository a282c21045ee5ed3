#include "loaders/load/output_writer.h"

#include "loaders/base/support.h"
#include "loaders/load/outcome.h"

#include <pthread.h>

struct output_writer {
    pthread_mutex_t mutex;
    const struct file *file;
};

static rchan_status write_piece(const rchan_value *args, rchan_value **result, void *state) {
    struct output_writer *writer = state;
    RCHAN_AUTO rchan_value *piece = NULL;
    RCHAN_AUTO rchan_value *nil = NULL;
    size_t offset = 0;
    rchan_status status = rchan_unpack(args, &piece, &offset);
    if (status || (status = rchan_pack(&nil)))
        return status;
    pthread_mutex_lock(&writer->mutex);
    status = writer->file ? file_write(writer->file, rchan_value_bytes(piece),
                                       rchan_value_length(piece), offset)
                          : rchan_fail_with(RCHAN_CLOSED, "the load is over");
    pthread_mutex_unlock(&writer->mutex);
    return outcome_pack(result, status, nil);
}

static const rchan_method methods[] = {{"write", write_piece}, {NULL, NULL}};
static const rchan_object_type writer_type = {"output writer", methods, free};

rchan_status output_writer_new(rchan_object **out, const struct file *file) {
    struct output_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return fail_allocation();
    *writer = (struct output_writer){PTHREAD_MUTEX_INITIALIZER, file};
    rchan_status status = rchan_object_new(out, &writer_type, writer);
    if (status)
        free(writer);
    return status;
}

void output_writer_close(rchan_object *writer) {
    struct output_writer *state = NULL;
    if (writer && !rchan_object_state(writer, &writer_type, (void **)&state)) {
        pthread_mutex_lock(&state->mutex);
        state->file = NULL;
        pthread_mutex_unlock(&state->mutex);
    }
    rchan_release(writer);
}

rchan_status output_writer_write(rchan_object *writer, const void *from, size_t size,
                                 size_t offset) {
    RCHAN_AUTO rchan_value *piece = NULL;
    RCHAN_AUTO rchan_value *outcome = NULL;
    RCHAN_AUTO rchan_value *nil = NULL;
    rchan_status status = rchan_bytes_new(&piece, from, size);
    if (status || (status = rchan_object_call(&outcome, writer, "write", piece, offset)))
        return status;
    return outcome_unpack(&nil, outcome);
}
