/* The output file of a load, and the object that writes it for other hosts; see output.h. */
#include "loaders/load/output.h"

#include "loaders/base/support.h"
#include "loaders/formats/npy.h"
#include "loaders/load/outcome.h"
#include "loaders/source/discover.h"
#include "loaders/source/source.h"

#include <libgen.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same(const char *path, const struct stat *other) {
    struct stat info;
    return !stat(path, &info) && info.st_dev == other->st_dev && info.st_ino == other->st_ino;
}

/* Fails if the output would replace a shard, or would be taken for a shard the next time its folder
 * is loaded. */
static rchan_status check_not_an_input(const char *path, const rchan_source *source) {
    struct stat info;
    bool exists = !stat(path, &info);
    for (size_t i = 0; exists && i < source->shard_count; i++)
        if (is_same(source->shards[i].path, &info))
            return rchan_fail_with(
                RCHAN_INVALID, "%s is one of the shards being loaded; write the output elsewhere",
                path);
    FREE_AUTO char *copy = strdup(path);
    bool would_be_found = copy && path_is_npy_shard(path) && !stat(dirname(copy), &info);
    for (size_t i = 0; would_be_found && i < source->folders.count; i++)
        if (is_same(source->folders.at[i], &info))
            return rchan_fail_with(RCHAN_INVALID,
                                   "%s would be one more shard in the next load of its folder; "
                                   "write the output elsewhere",
                                   path);
    return RCHAN_OK;
}

rchan_status output_open(struct temp_file *temp, size_t *offset, const char *path,
                         const rchan_source *source, int64_t rows) {
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_layout layout = source_layout_of(source, rows, shape);
    FREE_AUTO char *header = NULL;
    TRY(npy_header_new(&header, offset, source->element.descr, layout.ndim, shape));
    TRY(check_not_an_input(path, source));
    TRY(temp_file_open(temp, path, *offset + layout.bytes));
    return file_write(&temp->file, header, *offset, 0);
}

rchan_status output_finish(struct temp_file *temp) {
    return fdatasync(temp->file.descriptor) ? fail_file(temp->file.path, "write it")
                                            : temp_file_publish(temp);
}

struct output_writer {
    pthread_mutex_t mutex;   /* held during each write, so that closing waits for the write */
    const struct file *file; /* NULL once the writer is closed */
};

static rchan_status write_slice(const rchan_value *args, rchan_value **result, void *state) {
    struct output_writer *writer = state;
    RCHAN_AUTO rchan_value *slice = NULL;
    RCHAN_AUTO rchan_value *nil = NULL;
    size_t offset = 0;
    TRY(rchan_unpack(args, &slice, &offset));
    TRY(rchan_pack(&nil));
    pthread_mutex_lock(&writer->mutex);
    rchan_status status = writer->file ? file_write(writer->file, rchan_value_bytes(slice),
                                                    rchan_value_length(slice), offset)
                                       : rchan_fail_with(RCHAN_CLOSED, "the load is over");
    pthread_mutex_unlock(&writer->mutex);
    return outcome_pack(result, status, nil);
}

static const rchan_method methods[] = {{"write", write_slice}, {NULL, NULL}};
static const rchan_object_type writer_type = {"output writer", methods, free};

rchan_status output_writer_new(rchan_object **out, const struct file *file) {
    struct output_writer *writer = malloc(sizeof *writer);
    if (!writer)
        return fail_memory();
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
    RCHAN_AUTO rchan_value *slice = NULL;
    RCHAN_AUTO rchan_value *outcome = NULL;
    RCHAN_AUTO rchan_value *nil = NULL;
    TRY(rchan_bytes_new(&slice, from, size));
    TRY(rchan_object_call(&outcome, writer, "write", slice, offset));
    return outcome_unpack(&nil, outcome);
}
