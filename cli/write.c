#include "cli/command.h"

#include <stdio.h>

enum { SHARDS, SHAPE, DTYPE, SEED };

static int read_shape(const struct arguments *arguments, int64_t shape[static RCHAN_MAX_NDIM]) {
    const char *at = arguments->values[SHAPE];
    int ndim = 0;
    while (at && (!ndim || *at)) {
        uint64_t length = 0;
        if (ndim == RCHAN_MAX_NDIM || !(at = read_number(at, INT64_MAX, &length)) ||
            (*at && *at++ != ','))
            flag_error(arguments, SHAPE, "lengths joined by commas, such as 4000000,8");
        shape[ndim++] = (int64_t)length;
    }
    return ndim;
}

static int run(const struct arguments *arguments) {
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_write_options options = {
        .shards = (int)flag_number(arguments, SHARDS, 1, 1000000),
        .ndim = read_shape(arguments, shape),
        .shape = shape,
        .dtype = arguments->values[DTYPE],
        .seed = flag_number(arguments, SEED, 0, UINT64_MAX),
    };
    if (options.dtype && rchan_dtype_parse(&(rchan_dtype){0}, options.dtype))
        usage_error(arguments->command, "%s", rchan_error());
    rchan_status status = rchan_write_shards(arguments->words[0], &options);
    if (!status)
        printf("wrote shards to %s\n", arguments->words[0]);
    return exit_status(status);
}

const struct command write_command = {
    "write",
    "DIR",
    "Write an array of seeded random numbers as uneven .npy shards",
    run,
    {
        [SHARDS] = {"shards", "N", "how many files (default 4)"},
        [SHAPE] = {"shape", "D,D...", "of the whole array (default 4000000,8)"},
        [DTYPE] = {"dtype", "TYPE", "NumPy's name for it (default float32)"},
        [SEED] = {"seed", "N", "the same seed gives the same array (default 0)"},
    },
};
