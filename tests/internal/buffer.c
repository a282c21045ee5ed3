/* A stream in memory holds all that was written to it, or fails. */
#include "common/buffer.h"
#include "tests/support/harness.h"

enum { LINES = 20000 };

static size_t largest_block = SIZE_MAX;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
void *__real_realloc(void *old, size_t size);
void *__wrap_realloc(void *old, size_t size) {
    return size > largest_block ? NULL : __real_realloc(old, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* The memory is short only while the lines are written, and not when the stream is closed. */
static int write_lines(char **text, size_t *size, int lines, size_t largest) {
    FILE *out = memory_stream_open(text, size);
    largest_block = largest;
    for (int i = 0; i < lines; i++)
        fprintf(out, "%09d\n", i);
    largest_block = SIZE_MAX;
    return fclose(out);
}

TEST(a_stream_that_fits_is_whole_even_if_it_cannot_double) {
    char *text = NULL;
    size_t size = 0;
    ck_assert_int_eq(write_lines(&text, &size, LINES, (size_t)11 * LINES), 0);
    ck_assert_uint_eq(size, (size_t)10 * LINES);
    ck_assert_str_eq(text + size - 10, "000019999\n");
    free(text);
    ck_assert_int_eq(write_lines(&text, &size, 0, SIZE_MAX), 0);
    ck_assert_str_eq(text, "");
    free(text);
}

TEST(a_stream_that_once_had_no_memory_fails_to_close) {
    char *text = NULL;
    size_t size = 0;
    ck_assert_int_eq(write_lines(&text, &size, LINES, (size_t)5 * LINES), EOF);
    free(text);
}
