/* Adds a file format to rchan, and loads a file of it. The format is IDX, which the MNIST data set
 * uses. A file has two zero bytes, a code for the element type, the number of axes, their lengths,
 * and then the data, all big-endian. The data is not encoded, so the format only has to say where
 * the array starts and what its type and shape are. rchan does the reading.
 *
 * Usage: custom_format [SOURCE...]    With no source, it writes a file of its own. */
#include "example.h"

#include <inttypes.h>
#include <unistd.h>

/* With at most this many axes, the header fits in file->start, which has the first bytes. */
enum { MOST_AXES = 15 };
enum { FIRST_TYPE = 8 };

static const char *dtype_of(uint8_t code) {
    static const char *const dtypes[] = {"uint8", "int8", NULL, ">i2", ">i4", ">f4", ">f8"};
    return code >= FIRST_TYPE && code < FIRST_TYPE + 7 ? dtypes[code - FIRST_TYPE] : NULL;
}

static bool recognise(const rchan_shard_file *file) {
    const uint8_t *start = file->start;
    return !start[0] && !start[1] && dtype_of(start[2]) && start[3] && start[3] <= MOST_AXES;
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    (void)name;
    if (!recognise(file))
        return rchan_fail_with(RCHAN_IO, "this is not an IDX file");
    out->dtype = dtype_of(file->start[2]);
    out->ndim = file->start[3];
    out->offset = 4 + 4 * out->ndim;
    for (size_t i = 4; i < out->offset; i++)
        out->shape[i / 4 - 1] = out->shape[i / 4 - 1] << 8 | file->start[i];
    return RCHAN_OK;
}

static const rchan_format idx = {"idx", ".idx", recognise, .describe = describe};

static rchan_status load(double *sum, const char *const *paths, size_t count) {
    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    TRY(rchan_source_open(&source, paths, count));
    TRY(rchan_addprocs(2, NULL));
    TRY(rchan_load(&dataset, source, &(rchan_load_options){.stats = true}));
    const rchan_load_report *report = rchan_dataset_report(dataset);
    *sum = report->stats.sum;
    printf("%" PRId64 " rows of %s, which sum to %.10g\n", report->layout.shape[0],
           report->layout.dtype, *sum);
    return RCHAN_OK;
}

static rchan_status load_a_new_file(void) {
    static const uint8_t two_by_two[] = {0, 0, 0x0b, 2, 0, 0, 0, 2, 0, 0,
                                         0, 2, 0,    1, 0, 2, 0, 3, 1, 0};
    char path[] = P_tmpdir "/custom_format.XXXXXX";
    int file = mkstemp(path);
    if (file < 0)
        return rchan_fail("cannot make a file in " P_tmpdir);
    double sum = 0;
    rchan_status status = write(file, two_by_two, sizeof two_by_two) == sizeof two_by_two
                              ? load(&sum, &(const char *){path}, 1)
                              : rchan_fail("cannot write %s", path);
    close(file);
    unlink(path);
    TRY(status);
    return sum == 1 + 2 + 3 + 256 ? RCHAN_OK : rchan_fail("the sum is wrong");
}

int main(int argc, char **argv) {
    check(rchan_register_format(&idx, NULL));
    check(rchan_init(argc, argv));
    double sum = 0;
    if (argc > 1)
        check(load(&sum, (const char *const *)argv + 1, argc - 1));
    else
        check(load_a_new_file());
}
