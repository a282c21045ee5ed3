/* The readers on which batches are built: of tiles on a thread, and of rows on a worker. */
#include "loaders/table/table.h"
#include "tests/support/counted_rows.h"

#include <sys/param.h>

TEST(tiles_in_any_order_decode_each_chunk_once) {
    RCHAN_AUTO rchan_table *table = counted_table(2, 100, 30);
    RCHAN_AUTO struct table_reader *reader = NULL;
    OK(table_reader_new(&reader, table));
    for (rchan_range tile = {160, 200}; tile.end; tile = (rchan_range){tile.first - 40, tile.first})
        for (int64_t first = tile.first; first < tile.end; first += 7) {
            rchan_range part = {first, MIN(first + 7, tile.end)};
            struct counted_rows rows = counted_rows_new(7);
            OK(table_reader_read(reader, part, tile, rows.buffers));
            counted_rows_expect(rows, NULL, first, part.end - first);
        }
    ck_assert_int_eq(rows_decoded, 400);
    ck_assert(table_chunk_of(table, 99).first == 90 && table_chunk_of(table, 99).end == 100);
}

TEST(a_worker_is_sent_only_the_shards_that_it_reads) {
    counted_write(50, 10, 5, -1);
    RCHAN_AUTO rchan_table *table = counted_table(50, 10, 4);
    RCHAN_AUTO rchan_value *packed = NULL;
    RCHAN_AUTO rchan_table *part = NULL;
    rchan_range range = {205, 230};
    OK(table_pack_rows(&packed, table, &range));
    OK(rchan_table_unpack(&part, packed));
    ck_assert_uint_eq(part->arrays[1].source->shard_count, 5); /* three files between two gaps */
    start(1);
    struct counted_rows rows = counted_rows_new(25);
    EXPECT(RCHAN_IO, table_read_on_worker(2, table, (rchan_range){499, 501}, rows.buffers),
           "50.counted[a]: it is damaged");
    OK(table_read_on_worker(2, table, range, rows.buffers));
    counted_rows_expect(rows, NULL, range.first, 25);
    ck_assert_int_eq(files_opened, 0);
}
