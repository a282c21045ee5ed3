/* The shared array of Julia's manual: three workers fill 3 x 4 elements with their ids. First each
 * worker fills its own block of elements, and then each fills every third element. rchan's arrays
 * are in row-major order, so a block is a row here, where in Julia it runs down the columns. */
#include "example.h"

#include <string.h>

static rchan_status by_blocks(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_shared_array *s = NULL;
    TRY(rchan_unpack(args, &s));
    int32_t *elements = rchan_sdata(s);
    rchan_range own = rchan_localindices(s);
    for (int64_t i = own.first; i < own.end; i++)
        elements[i] = rchan_myid();
    return RCHAN_OK;
}

static rchan_status by_strides(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_shared_array *s = NULL;
    TRY(rchan_unpack(args, &s));
    int32_t *elements = rchan_sdata(s);
    int64_t members = (int64_t)rchan_shared_array_procs(s, NULL, 0);
    for (int64_t i = rchan_indexpids(s); i < rchan_shared_array_length(s); i += members)
        elements[i] = rchan_myid();
    return RCHAN_OK;
}

static void show(const char *init, const int32_t expected[12]) {
    RCHAN_AUTO rchan_shared_array *s = NULL;
    check(rchan_shared_array_new(&s, "int32", 2, (int64_t[]){3, 4},
                                 &(rchan_shared_array_options){.init = init}));
    int32_t(*rows)[4] = rchan_sdata(s);
    printf("%s\n", init);
    for (int i = 0; i < 3; i++)
        printf("  %d %d %d %d\n", rows[i][0], rows[i][1], rows[i][2], rows[i][3]);
    expect(!memcmp(rows, expected, 3 * sizeof *rows));
}

int main(int argc, char **argv) {
    check(rchan_register("by_blocks", by_blocks, NULL));
    check(rchan_register("by_strides", by_strides, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(3, &(rchan_launch){.launcher = "local"}));
    show("by_blocks", (int32_t[]){2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4});
    show("by_strides", (int32_t[]){2, 3, 4, 2, 3, 4, 2, 3, 4, 2, 3, 4});
}
