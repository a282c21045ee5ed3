/* Lesson 7: the loader works as lesson 6 does, and its jobs are the ids of tiles.
 *
 * Usage: lesson7 FOLDER    The program writes three shards in FOLDER, and then loads them. */
#include "../example.h"

enum { WORKERS = 2, ROWS = 4000000, COLUMNS = 8 };
enum { TILE_ROWS = 500000 };

int main(int argc, char **argv) {
    check(rchan_init(argc, argv));
    if (argc != 2)
        check(rchan_fail("Usage: lesson7 FOLDER"));
    const char *folder = argv[1];
    rchan_write_options shards = {.shards = 3, .ndim = 2, .shape = (int64_t[]){ROWS, COLUMNS}};
    check(rchan_write_shards(folder, &shards));
    check(rchan_addprocs(WORKERS, NULL));

    RCHAN_AUTO rchan_source *source = NULL;
    RCHAN_AUTO rchan_dataset *dataset = NULL;
    check(rchan_source_open(&source, &folder, 1));
    check(rchan_load(&dataset, source, &(rchan_load_options){.tile_rows = TILE_ROWS}));

    size_t tiles = 0;
    size_t bytes = 0;
    for (; rchan_dataset_tile(dataset, tiles); tiles++)
        bytes += rchan_dataset_tile(dataset, tiles)->bytes;
    printf("%zu shards were read as %zu tiles, %zu MB in all\n", rchan_source_shards(source), tiles,
           bytes / 1000000);
}
