/* What must hold for any input, tried on seeded random ones. */
#include "loaders/load/tiling.h"
#include "loaders/source/source.h"
#include "runtime/links/frame.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

#include <stdio.h>
#include <sys/param.h>
#include <utlist.h>

static uint64_t state;

static int below(int end) { return random_below(&state, end); }

/* Sizes near each place where MessagePack changes its encoding. */
static size_t any_length(int most_bits) {
    int length = (1 << below(most_bits + 1)) + below(3) - 2;
    return MAX(length, 0);
}

/* Values. One script makes a value or, run again from the same seed, checks one against it. */

static void text_of(char *text, size_t length) {
    uint64_t own = random_next(&state);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(1 + random_below(&own, 255));
    text[length] = '\0';
}

#define SCALAR(type, number)                                                            \
    do {                                                                                \
        type made = (number);                                                           \
        type got = 0;                                                                   \
        OK(checked ? rchan_unpack(checked, &got) : rchan_pack(&value, made));           \
        ck_assert(!checked || !memcmp(&got, &made, sizeof got)); /* NOLINT: NaNs too */ \
    } while (0)

static rchan_value *script(const rchan_value *checked, int depth);

static rchan_value *script_children(const rchan_value *checked, int depth, bool is_map) {
    size_t count = any_length(depth ? 2 : 5);
    rchan_entry entries[33];
    rchan_item items[33];
    char keys[33][8];
    rchan_value *value = NULL;
    ck_assert(!checked ||
              (rchan_value_length(checked) == count &&
               rchan_value_kind(checked) == (is_map ? RCHAN_KIND_MAP : RCHAN_KIND_LIST)));
    for (size_t i = 0; i < count; i++) {
        RCHAN_AUTO rchan_value *child = NULL;
        RCHAN_AUTO const char *key = NULL;
        text_of(keys[i], below(8));
        ck_assert(!checked || !rchan_value_at(checked, i, &child));
        ck_assert(!checked || !is_map ||
                  (!rchan_value_key(checked, i, &key) && !strcmp(key, keys[i])));
        entries[i] = (rchan_entry){keys[i], items[i] = RCHAN_ITEM(script(child, depth + 1))};
    }
    if (!checked)
        OK(is_map ? rchan_map_new(&value, entries, count) : rchan_list_new(&value, items, count));
    while (count)
        rchan_release(items[--count].as.pointer);
    return value;
}

static rchan_value *script_content(const rchan_value *checked, rchan_kind kind) {
    static char text[(1 << 16) + 2];
    RCHAN_AUTO rchan_array *array = NULL;
    rchan_value *value = NULL;
    size_t length = any_length(below(20) ? 8 : 16);
    text_of(text, length);
    if (checked && kind == RCHAN_KIND_ARRAY) {
        OK(rchan_unpack(checked, &array));
        ck_assert(!strcmp(rchan_array_dtype(array), "int16") && rchan_array_ndim(array) == 2 &&
                  rchan_array_shape(array)[0] == (int64_t)length / 6 &&
                  !memcmp(rchan_array_data(array), text, length / 6 * 6));
    } else if (checked) {
        ck_assert(rchan_value_kind(checked) == kind && rchan_value_length(checked) == length &&
                  !memcmp(rchan_value_bytes(checked), text, length));
    } else if (kind == RCHAN_KIND_ARRAY) {
        OK(rchan_array_new(&array, "int16", 2, (int64_t[]){(int64_t)length / 6, 3}));
        memcpy(rchan_array_mutable(array), text, length / 6 * 6);
        OK(rchan_pack(&value, array));
    } else {
        OK(kind == RCHAN_KIND_TEXT ? rchan_pack(&value, text)
                                   : rchan_bytes_new(&value, text, length));
    }
    return value;
}

static rchan_value *script(const rchan_value *checked, int depth) {
    static const rchan_kind contents[] = {RCHAN_KIND_TEXT, RCHAN_KIND_BYTES, RCHAN_KIND_ARRAY};
    rchan_value *value = NULL;
    union {
        uint64_t bits;
        double real;
    } any = {random_next(&state)};
    int shift = below(64);
    int kind = below(depth < 6 ? 13 : 9);
    if (kind >= 9)
        return script_children(checked, depth, kind & 1);
    if (kind >= 6)
        return script_content(checked, contents[kind - 6]);
    if (kind == 0)
        ck_assert(checked ? rchan_value_kind(checked) == RCHAN_KIND_NIL : !rchan_pack(&value));
    else if (kind == 1)
        SCALAR(bool, any.bits & 1);
    else if (kind == 2)
        SCALAR(int64_t, (int64_t)any.bits >> shift);
    else if (kind == 3)
        SCALAR(uint64_t, any.bits >> shift);
    else if (kind == 4)
        SCALAR(double, any.real);
    else
        SCALAR(float, (float)(int32_t)any.bits / (float)(1ULL << shift));
    return value;
}

/* The stream is cut at random. */
static struct message *through_frames(rchan_value *value) {
    static char bytes[1 << 12];
    struct frame_writer writer = {0};
    struct frame_reader reader = {0};
    struct message *arrived = NULL;
    struct message *sent = message_new(&(struct message){MESSAGE_CALL, .value = value});
    DL_APPEND(writer.queue, sent);
    for (size_t size = 0; writer.queue;) {
        OK(frame_write(&writer, NULL, bytes, 1 + any_length(11), &size));
        OK(frame_read(&reader, NULL, bytes, size, &arrived));
    }
    frame_writer_clear(&writer);
    ck_assert_ptr_nonnull(arrived);
    return arrived;
}

TEST_EACH(any_value_survives_packing_and_sending, hundred, 20, _i) {
    for (int seed = 100 * hundred; seed < 100 * (hundred + 1); seed++) {
        state = seed;
        RCHAN_AUTO rchan_value *value = script(NULL, 0);
        MESSAGE_AUTO struct message *arrived = through_frames(value);
        state = seed;
        script(arrived->value, 0);
    }
}

/* Loads. The format holds no bytes: row N of the whole array is the number N, in every column. */

enum { MOST_SHARDS = 8, MOST_CHUNKS = 4 };

static struct made_up {
    int64_t first, rows, chunk_rows, chunk_ends[MOST_CHUNKS];
} shards[MOST_SHARDS];
static int64_t columns;

static const struct made_up *shard_of(const rchan_shard_file *file) {
    return &shards[file->path[strlen(file->path) - 1] - '0'];
}

static rchan_status describe(rchan_shard_file *file, const char *name, rchan_stored_array *out) {
    const struct made_up *shard = shard_of(file);
    (void)name;
    *out = (rchan_stored_array){"int32",
                                2,
                                {shard->rows, columns},
                                .encoded = true,
                                .chunk_rows = shard->chunk_rows,
                                .chunk_ends = shard->chunk_ends,
                                .chunk_count = shard->chunk_rows ? 0 : MOST_CHUNKS};
    return RCHAN_OK;
}

static _Atomic int64_t rows_read;

static rchan_status make_rows(rchan_shard_file *file, rchan_range rows, void *to) {
    for (int64_t i = 0; i < (rows.end - rows.first) * columns; i++)
        ((int32_t *)to)[i] = (int32_t)(shard_of(file)->first + rows.first + i / columns);
    rows_read += rows.end - rows.first;
    return RCHAN_OK;
}

/* The files hold the same rows as raw bytes. */
static rchan_source *any_source(bool is_chunked) {
    char paths[MOST_SHARDS][64];
    const char *names[MOST_SHARDS];
    int count = 1 + below(MOST_SHARDS);
    columns = 1 + below(5);
    for (int i = 0, first = 0; i < count; first += (int)shards[i++].rows) {
        struct made_up *shard = &shards[i];
        *shard = (struct made_up){first, (int64_t)any_length(8), below(2) ? 1 + below(40) : 0};
        for (int64_t chunk = MOST_CHUNKS - 1, end = shard->rows; chunk >= 0;
             end = below((int)end + 1))
            shard->chunk_ends[chunk--] = end;
        snprintf(paths[i], sizeof paths[i], "%s/%d", scratch_folder(), i);
        FILE *file = fopen(names[i] = paths[i], "wb");
        for (int64_t at = 0; at < shard->rows * columns; at++)
            fwrite(&(int32_t){(int32_t)(first + at / columns)}, sizeof(int32_t), 1, file);
        fclose(file);
    }
    rchan_source *source = NULL;
    OK(rchan_source_open_with(
        &source, names, count,
        &(rchan_source_options){is_chunked ? "made up" : "raw", .dtype = "int32", 1, &columns}));
    return source;
}

static rchan_load_options any_options(rchan_range *rows, int64_t count) {
    rows->end = below(2) ? count : below((int)count + 1);
    rows->first = below(2) ? 0 : below((int)rows->end + 1);
    size_t smallest = 1 + any_length(9);
    return (rchan_load_options){
        RCHAN_DEVICE_CPU,
        below(2) ? RCHAN_INTO_TILES : RCHAN_INTO_ARRAY,
        .rows = rows,
        .tile_rows = below(3) ? 0 : 1 + (int64_t)any_length(9),
        .tiles_per_worker = below(20),
        .smallest_tile = smallest,
        .largest_tile = below(2) ? 0 : smallest + any_length(9),
        .io = {.task_size = 1 + any_length(9), .read_threads = 1 + below(3)}};
}

static void expect_cover(const rchan_source *source, const rchan_load_options *options,
                         int workers) {
    struct tiling tiling;
    OK(tiling_choose(&tiling, source, options, workers));
    int64_t next = options->rows->first;
    for (size_t i = 0; i < tiling.tiles; i++) {
        rchan_range tile = tiling_rows_of(&tiling, i);
        ck_assert(tile.first == next && tile.end > next && tile.end - next <= tiling.max_rows);
        ck_assert(tiling_tile_of(&tiling, next) == i && tiling_tile_of(&tiling, tile.end - 1) == i);
        next = tile.end;
    }
    ck_assert_int_eq(next, options->rows->end);
    rchan_release(tiling.starts);
}

TEST_EACH(any_shards_and_any_tiling_give_each_row_once, fifty, 10, _i) {
    static const rchan_format made_up = {"made up", .describe = describe, .read = make_rows};
    static int32_t loaded[MOST_SHARDS * 256 * 5];
    OK(rchan_register_format(&made_up, NULL));
    start(0);
    for (int seed = 50 * fifty; seed < 50 * (fifty + 1); seed++) {
        state = seed;
        rchan_range rows;
        RCHAN_AUTO rchan_source *source = any_source(seed & 1);
        RCHAN_AUTO rchan_dataset *dataset = NULL;
        rchan_load_options options = any_options(&rows, source->shape[0]);
        int64_t count = rows.end - rows.first;
        expect_cover(source, &options, 1 + below(64));
        rows_read = 0;
        OK(rchan_load(&dataset, source, &options));
        OK(rchan_dataset_read(dataset, (rchan_range){0, count}, loaded));
        bool right = !(seed & 1) || rows_read == count;
        for (int64_t i = 0; i < count * columns; i++)
            right = right && loaded[i] == rows.first + i / columns;
        ck_assert_msg(right, "seed %d", seed);
    }
}
