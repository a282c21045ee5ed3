#include "cli/map/inputs.h"

#include "cli/channels/lines.h"
#include "cli/map/resume.h"
#include "cli/map/thread.h"
#include "common/buffer.h"

#include <unistd.h>

enum { READ_AHEAD_JOBS = 100000 };

/* The command line. */

static bool ends_list(const char *word) { return !word || !strcmp(word, LIST_MARK); }

static const char *const *next_list(const char *const *list) {
    while (!ends_list(*list))
        list++;
    return *list ? list + 1 : NULL;
}

static size_t count_lists(const struct inputs *inputs) {
    size_t count = 0;
    for (const char *const *list = inputs->lists; list; list = next_list(list))
        count++;
    return count;
}

static rchan_status fail_columns(const struct inputs *inputs, const char *subject, size_t count) {
    struct span placeholder = inputs->template->last_column;
    return rchan_fail("%s has %zu column%s, but the command uses %.*s", subject, count,
                      count == 1 ? "" : "s", (int)placeholder.size, placeholder.bytes);
}

rchan_status inputs_check(const struct inputs *inputs) {
    size_t columns = inputs->lists ? count_lists(inputs) : 1;
    if (*inputs->separator.text || inputs->template->columns_needed <= columns)
        return RCHAN_OK;
    fail_columns(inputs, "each input", columns);
    return rchan_fail("%s; columns come from --colsep, or from one ::: list each", rchan_error());
}

/* Making a job. */

/* What the thread that reads the inputs keeps. */
struct reader {
    struct inputs *inputs;
    rchan_channel *channel; /* where it puts the jobs */
    struct buffer text;     /* the input's parts, joined by blanks */
    struct buffer columns;  /* an array of rchan_item, which hold a value each */
};

static size_t column_count(const struct reader *reader) {
    return reader->columns.size / sizeof(rchan_item);
}

static rchan_status append(struct buffer *buffer, const void *bytes, size_t size) {
    if (!buffer_reserve(buffer, size + 1))
        return fail_memory();
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    return RCHAN_OK;
}

static rchan_status add_column(struct span column, void *context) {
    struct reader *reader = context;
    rchan_value *value = NULL;
    TRY(rchan_text_new(&value, column.bytes, column.size));
    rchan_item item = RCHAN_ITEM(value);
    rchan_status status = append(&reader->columns, &item, sizeof item);
    if (status)
        rchan_release(value);
    return status;
}

/* A part is a line, or a value from one list. */
static rchan_status add_part(struct reader *reader, struct span part, bool is_first) {
    TRY(append(&reader->text, " ", !is_first));
    TRY(append(&reader->text, part.bytes, part.size));
    const struct separator *separator = &reader->inputs->separator;
    return *separator->text ? split_columns(separator, part, add_column, reader)
                            : add_column(part, reader);
}

static void clear_parts(struct reader *reader) {
    const rchan_item *items = (const rchan_item *)reader->columns.bytes;
    for (size_t i = 0; i < column_count(reader); i++)
        rchan_release(items[i].as.pointer);
    reader->columns.size = reader->text.size = 0;
}

/* Makes a job of the parts that were added. An error's message calls the input "it". */
static rchan_status put_job(struct reader *reader) {
    RCHAN_AUTO rchan_value *text = NULL;
    RCHAN_AUTO rchan_value *columns = NULL;
    size_t count = column_count(reader);
    if (count < reader->inputs->template->columns_needed) {
        fail_columns(reader->inputs, "it", count);
        return rchan_fail("%s%s", rchan_error(),
                          count > 1 ? "" : "; it lacks the text of --colsep");
    }
    TRY(rchan_text_new(&text, reader->text.bytes, reader->text.size));
    TRY(rchan_list_new(&columns, (const rchan_item *)reader->columns.bytes, count));
    clear_parts(reader);
    int64_t number = reader->inputs->read + 1;
    int64_t row = 0;
    if (reader->inputs->has_journal)
        TRY(resume_match(&row, number, text, columns));
    if (row || !reader->inputs->has_journal)
        TRY(rchan_put(reader->channel, number, text, columns, row));
    reader->inputs->read++;
    return RCHAN_OK;
}

/* Reading. */

static rchan_status add_line(struct line_reader *lines, const char *text, size_t size) {
    struct reader *reader = lines->context;
    if (lines->terminator ? is_blank(text, size) : !size)
        return RCHAN_OK;
    if (lines->terminator && memchr(text, '\r', size)) {
        rchan_fail("it has a CR; if those end the lines, pass them through tr '\\r' '\\n'");
        return refuse_line(lines);
    }
    rchan_status status = add_part(reader, (struct span){text, size}, true);
    status = status ? status : put_job(reader);
    return status && status != RCHAN_CLOSED ? refuse_line(lines) : status;
}

/* `values` has the value that each earlier list has now. The last list changes fastest. */
static rchan_status put_product(struct reader *reader, const char **values, size_t count,
                                const char *const *list) {
    for (const char *const *value = list; list && !ends_list(*value); value++) {
        values[count] = *value;
        TRY(put_product(reader, values, count + 1, next_list(value)));
    }
    if (list)
        return RCHAN_OK;
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = add_part(reader, (struct span){values[i], strlen(values[i])}, !i);
    status = status ? status : put_job(reader);
    if (status && status != RCHAN_CLOSED)
        rchan_fail("input %lld was not run, nor any after it, because %s",
                   (long long)reader->inputs->read + 1, rchan_error());
    return status;
}

static rchan_status read_lists(struct reader *reader) {
    const char **values = calloc(count_lists(reader->inputs), sizeof *values);
    rchan_status status =
        values ? put_product(reader, values, 0, reader->inputs->lists) : fail_memory();
    free(values);
    return status;
}

/* Stored results are printed before the next read of stdin, which can wait for any time. */
static rchan_status flush_matches(void *unused) {
    (void)unused;
    return resume_flush();
}

static void *read_inputs(void *argument) {
    struct reader *reader = argument;
    struct inputs *inputs = reader->inputs;
    struct line_reader lines = {inputs->terminator, "run", add_line, flush_matches, reader};
    rchan_status status = inputs->lists ? read_lists(reader) : read_lines(&lines);
    clear_parts(reader);
    rchan_status flushed = resume_flush();
    status = flushed ? flushed : status;
    if (status == RCHAN_CLOSED)
        return NULL;
    if (status)
        error_save(&inputs->error);
    inputs->total = inputs->read;
    inputs->has_ended = true;
    rchan_close(reader->channel, NULL);
    return NULL;
}

/* Moves the jobs that were read ahead to the slots' channel, which stays short. */
static void *forward_jobs(void *argument) {
    const struct reader *reader = argument;
    for (rchan_status status = RCHAN_OK; !status;) {
        RCHAN_AUTO rchan_value *job = NULL;
        status = rchan_take(reader->channel, &job);
        status = status ? status : rchan_put(reader->inputs->jobs, job);
    }
    rchan_close(reader->inputs->jobs, NULL);
    return NULL;
}

static int64_t product_size(const struct inputs *inputs) {
    int64_t product = 1;
    for (const char *const *list = inputs->lists; list; list = next_list(list)) {
        int64_t length = 0;
        while (!ends_list(list[length]))
            length++;
        if (__builtin_mul_overflow(product, length, &product))
            return -1;
    }
    return product;
}

rchan_status inputs_start(struct inputs *inputs) {
    static struct reader reader;
    reader = (struct reader){inputs, inputs->jobs};
    inputs->total = inputs->lists ? product_size(inputs) : -1;
    if (!inputs->total)
        print_message("rchan: a ::: list is empty, so there are no jobs");
    if (!inputs->lists && isatty(STDIN_FILENO))
        print_message("rchan: reading one input from each line that you type; Ctrl-D ends them");
    if (!inputs->lists && inputs->reads_ahead) {
        TRY(rchan_channel_new(&reader.channel, rchan_myid(), READ_AHEAD_JOBS, NULL));
        TRY(start_thread(forward_jobs, &reader));
    }
    return start_thread(read_inputs, &reader);
}
