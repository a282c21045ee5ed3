/* `rchan write`: writes random .npy shards, to try a load on. */
#include "cli/command.h"

#include <stdio.h>

enum { SHARDS, SHAPE, DTYPE, SEED };

static int run(const struct arguments *arguments) {
    int64_t shape[RCHAN_MAX_NDIM];
    rchan_write_options options = {
        .shards = (int)flag_number(arguments, SHARDS, 1, 1000000),
        .ndim = flag_shape(arguments, SHAPE, shape),
        .shape = shape,
        .dtype = arguments->values[DTYPE],
        .seed = flag_number(arguments, SEED, 0, UINT64_MAX),
    };
    if (options.dtype && rchan_dtype_parse(&(rchan_dtype){0}, options.dtype))
        usage_error(arguments->command, "%s", rchan_error());
    rchan_status status = rchan_write_shards(arguments->words[0], &options);
    if (!status) {
        fputs("wrote shards to ", stdout);
        print_sanitized(stdout, arguments->words[0]);
        putchar('\n');
    }
    return exit_status(status);
}

const struct command write_command = {
    "write",
    "DIR",
    "Write an array of seeded random numbers as uneven .npy shards",
    run,
    {
        [SHARDS] = {"shards", "N", "how many files (default 4)"},
        [SHAPE] = {"shape", "D,D...", "the shape of the whole array (default 4000000,8)"},
        [DTYPE] = {"dtype", "TYPE", "NumPy's name for the element type (default float32)"},
        [SEED] = {"seed", "N", "the same seed gives the same array (default 0)"},
    },
    .example = "rchan write shards --shards 7 --shape 8000000,8",
};
