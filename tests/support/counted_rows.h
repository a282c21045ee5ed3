/* A format for the tests of tables, which counts what it opens and decodes. A file is the text
 * "ROWS CHUNK_ROWS FIRST". Its arrays "a" and "b" are int64: in row i, "a" has FIRST + i, and "b"
 * has two copies of minus that. A decoder goes only forwards within a chunk, and starts again when
 * an array is described. A FIRST of -1 makes a file that cannot be decoded. */
#pragma once

#include "tests/support/harness.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_long files_opened, files_open_now, rows_decoded;

struct counted_file {
    int64_t rows, chunk_rows, first, next_row;
    int width;
};

static rchan_status counted_open(rchan_shard_file *file) {
    struct counted_file *state = file->state = calloc(1, sizeof *state);
    char *text = (char *)file->start;
    files_opened++;
    files_open_now++;
    if (!state)
        return RCHAN_NO_MEMORY;
    state->rows = strtol(text, &text, 10);
    state->chunk_rows = strtol(text, &text, 10);
    state->first = strtol(text, &text, 10);
    return RCHAN_OK;
}

static void counted_close(rchan_shard_file *file) {
    files_open_now--;
    free(file->state);
}

static rchan_status counted_list(rchan_shard_file *file, rchan_name_taker *take, void *names) {
    (void)file;
    TRY(take("a", names));
    return take("b", names);
}

static rchan_status counted_describe(rchan_shard_file *file, const char *name,
                                     rchan_stored_array *out) {
    struct counted_file *state = file->state;
    state->width = *name == 'a' ? 1 : 2;
    state->next_row = 0;
    *out = (rchan_stored_array){
        "int64", state->width, {state->rows, 2}, .encoded = true, .chunk_rows = state->chunk_rows};
    return RCHAN_OK;
}

static rchan_status counted_read(rchan_shard_file *file, rchan_range rows, void *to) {
    struct counted_file *state = file->state;
    int64_t *values = to;
    int64_t start = rows.first - rows.first % state->chunk_rows;
    if (state->first < 0)
        return rchan_fail_with(RCHAN_IO, "it is damaged");
    bool goes_on = state->next_row > start && state->next_row <= rows.first;
    rows_decoded += rows.end - (goes_on ? state->next_row : start);
    state->next_row = rows.end;
    for (int64_t row = rows.first; row < rows.end; row++)
        for (int i = 0; i < state->width; i++)
            *values++ = state->width == 1 ? state->first + row : -state->first - row;
    return RCHAN_OK;
}

__attribute__((constructor)) static void counted_register(void) {
    static const rchan_format format = {"counted",        ".counted",    NULL,
                                        counted_open,     counted_close, counted_list,
                                        counted_describe, counted_read};
    rchan_register_format(&format, NULL);
}

static inline void counted_write(int file, int64_t rows, int64_t chunk_rows, int64_t first) {
    char path[256];
    snprintf(path, sizeof path, "%s/%d.counted", scratch_folder(), file);
    FILE *stream = fopen(path, "w");
    ck_assert(stream && fprintf(stream, "%ld %ld %ld", rows, chunk_rows, first) > 0);
    ck_assert(!fclose(stream));
}

/* Makes a table of the files that have been written, and resets the counts. */
static inline rchan_table *counted_open_table(void) {
    const char *folder = scratch_folder();
    RCHAN_AUTO rchan_source *source = NULL;
    rchan_table *table = NULL;
    OK(rchan_source_open_list(&source, &folder, 1, NULL, NULL, 0, RCHAN_LIST_ALL_IF_NAMED));
    OK(rchan_table_new(&table, (const rchan_source *[]){source}, NULL, 1));
    files_opened = rows_decoded = 0;
    return table;
}

/* Makes a table in which "a" has each row's number. */
static inline rchan_table *counted_table(int files, int64_t rows_each, int64_t chunk_rows) {
    for (int i = 0; i < files; i++)
        counted_write(i, rows_each, chunk_rows, i * rows_each);
    return counted_open_table();
}

/* Room for rows of both arrays. */
struct counted_rows {
    void *buffers[2];
};

static inline struct counted_rows counted_rows_new(size_t count) {
    return (struct counted_rows){{calloc(count, 8), calloc(count, 16)}};
}

/* Checks that the buffers have the listed rows, or else those from `first` on, and frees them. */
static inline void counted_rows_expect(struct counted_rows got, const int64_t *listed,
                                       int64_t first, size_t count) {
    const int64_t *a = got.buffers[0];
    const int64_t *b = got.buffers[1];
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t row = listed ? listed[i] : first + (int64_t)i;
        wrong += a[i] != row || b[2 * i] != -row || b[2 * i + 1] != -row;
    }
    free(got.buffers[0]);
    free(got.buffers[1]);
    ck_assert_uint_eq(wrong, 0);
}
