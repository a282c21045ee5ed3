/* The entries are sorted by their keys. Among equal keys the successes come first, and inputs use
 * the entries up from the front. So one binary search finds the next entry for an input, however
 * many equal inputs there are. */
#include "cli/map/resume.h"

#include "cli/jobs/joblog.h"
#include "cli/map/result_table.h"

#include <sys/param.h>
#include <xxhash.h>

enum { BATCH_ROWS = 1024, BATCH_BYTES = 4 << 20 };

/* It is a hash of the input. If the command uses {#}, `high` is the job's number instead. */
struct key {
    uint64_t high, low;
};

/* One row of the table. */
struct entry {
    struct key key;
    int64_t id;
    uint32_t size; /* of the row, up to BATCH_BYTES */
    bool has_failed, is_matched;
};

struct batch {
    struct wanted_row rows[BATCH_ROWS];
    size_t count, bytes;
};

static const struct sweep *sweep;
static bool uses_numbers;
static struct buffer entries;
static int64_t highest_id;
static struct batch matched;

static size_t entry_count(void) { return entries.size / sizeof(struct entry); }

static struct entry *entry_at(size_t index) {
    return (struct entry *)(void *)entries.bytes + index;
}

static struct key key_of(int64_t number, struct span input, struct span column_bytes) {
    XXH128_hash_t hash = XXH3_128bits_withSeed(column_bytes.bytes, column_bytes.size,
                                               XXH3_64bits(input.bytes, input.size));
    return (struct key){uses_numbers ? (uint64_t)number : hash.high64, hash.low64};
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_keys(struct key a, struct key b) {
    return a.high != b.high ? COMPARE(a.high, b.high) : COMPARE(a.low, b.low);
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(((const struct entry *)a)->id, ((const struct entry *)b)->id);
}

static int compare_entries(const void *left, const void *right) {
    const struct entry *a = left;
    const struct entry *b = right;
    int order = compare_keys(a->key, b->key);
    order = order ? order : COMPARE(a->has_failed, b->has_failed);
    return order ? order : compare_ids(a, b);
}

static void sort_entries(int (*compare)(const void *, const void *)) {
    if (entries.size)
        qsort(entries.bytes, entry_count(), sizeof(struct entry), compare);
}

/* Starting. */

static bool has_job_number(const struct template *template) {
    struct placeholder found;
    for (const char *const *word = template->words; *word; word++)
        for (const char *at = *word; (at = placeholder_find(&found, *word, at, template->dialect));
             at += found.length)
            if (found.kind == JOB_NUMBER)
                return true;
    return false;
}

/* Returns all that decides what a job does with its input, as it would be typed. The caller frees
 * the text, which is NULL if there is no memory. */
static char *command_line_of(const char *const *words, const char *colsep) {
    char *command = quote_words((char *const *)words);
    if (!command || !*colsep)
        return command;
    char *flag = quote_words((char *[]){"--colsep", (char *)colsep, NULL});
    char *line = NULL;
    if (flag && asprintf(&line, "%s %s", flag, command) < 0)
        line = NULL;
    free(flag);
    free(command);
    return line;
}

static rchan_status add_entry(const struct row_summary *row) {
    struct entry entry = {key_of(row->number, row->input, row->column_bytes), row->id,
                          MIN(row->size, BATCH_BYTES), row->has_failed};
    if (!buffer_append(&entries, &entry, sizeof entry))
        return fail_memory();
    highest_id = row->id;
    return RCHAN_OK;
}

rchan_status resume_start(bool *was_used, const struct sweep *its_sweep, const char *path,
                          const char *colsep, bool is_forced) {
    sweep = its_sweep;
    uses_numbers = has_job_number(&sweep->template);
    char *command = command_line_of(sweep->template.words, colsep);
    rchan_status status =
        command ? result_table_open(was_used, path, command, is_forced) : fail_memory();
    free(command);
    TRY(status);
    TRY(result_table_scan(add_entry));
    sort_entries(compare_entries);
    return RCHAN_OK;
}

/* Matching. */

/* Returns the index of the first entry that has this key and is not matched, or else of the first
 * with a higher key. */
static size_t search(struct key key) {
    size_t low = 0;
    for (size_t high = entry_count(); low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_keys(entry_at(middle)->key, key);
        if (order < 0 || (!order && entry_at(middle)->is_matched))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define KEEP_PLACES "keep the earlier inputs in their places, and add new ones at the end"

static rchan_status check_has_not_moved(struct key key) {
    for (size_t i = 0; i < entry_count(); i++) {
        const struct entry *entry = entry_at(i);
        if (entry->key.low == key.low && !entry->is_matched && !entry->has_failed)
            return rchan_fail(
                "the command uses {#}, and the journal has this input as job %lld; %s",
                (long long)entry->key.high, KEEP_PLACES);
    }
    return RCHAN_OK;
}

/* A job's number often names its files, so a second job with that number would overwrite them. A
 * new input may take the number of one that failed. If no row has the number, an equal input with a
 * later number proves nothing, because the earlier run may have been given both. */
static rchan_status check_number(struct key key, bool has_own_row) {
    size_t first = search((struct key){key.high, 0});
    size_t end = first;
    for (; end < entry_count() && entry_at(end)->key.high == key.high; end++)
        if (!entry_at(end)->has_failed)
            return rchan_fail("the command uses {#}, and the journal has job %lld with another "
                              "input; %s",
                              (long long)key.high, KEEP_PLACES);
    return end > first && !has_own_row ? check_has_not_moved(key) : RCHAN_OK;
}

/* Returns whether the batch is now full. */
static bool batch_add(struct batch *batch, const struct entry *entry, int64_t number) {
    batch->rows[batch->count++] = (struct wanted_row){entry->id, number};
    batch->bytes += entry->size;
    return batch->count == BATCH_ROWS || batch->bytes >= BATCH_BYTES;
}

rchan_status resume_flush(void) {
    RCHAN_AUTO rchan_value *item = NULL;
    size_t count = matched.count;
    matched.count = matched.bytes = 0;
    if (!count)
        return RCHAN_OK;
    TRY(rchan_bytes_new(&item, matched.rows, count * sizeof *matched.rows));
    return rchan_put(sweep->results, item);
}

/* The batch is flushed before a job is put, since that put can wait for as long as a job runs. */
rchan_status resume_match(int64_t *row, int64_t number, const rchan_value *input,
                          const rchan_value *columns) {
    RCHAN_AUTO rchan_value *column_bytes = NULL;
    TRY(columns_to_bytes(&column_bytes, columns));
    struct key key = key_of(number, span_of(input), span_of(column_bytes));
    size_t index = search(key);
    bool is_found = index < entry_count() && !compare_keys(entry_at(index)->key, key);
    struct entry *entry = is_found ? entry_at(index) : NULL;
    if (entry)
        entry->is_matched = true;
    if (entry && !entry->has_failed) {
        *row = 0;
        return batch_add(&matched, entry, number) ? resume_flush() : RCHAN_OK;
    }
    if (uses_numbers)
        TRY(check_number(key, is_found));
    *row = entry ? entry->id : ++highest_id;
    return resume_flush();
}

/* Reading. */

/* The bytes of a value need not be aligned, so they are copied. */
rchan_status resume_read_batch(const rchan_value *batch, record_handler *on_record, void *context) {
    struct wanted_row rows[BATCH_ROWS];
    size_t size = MIN(rchan_value_length(batch), sizeof rows);
    memcpy(rows, rchan_value_bytes(batch), size);
    return result_table_read(rows, size / sizeof *rows, on_record, context);
}

rchan_status resume_read_unmatched(int64_t last_number, record_handler *on_record, void *context) {
    size_t count = 0;
    for (size_t i = 0; i < entry_count(); i++)
        if (!entry_at(i)->is_matched && !entry_at(i)->has_failed)
            *entry_at(count++) = *entry_at(i);
    entries.size = count * sizeof(struct entry);
    sort_entries(compare_ids);
    struct batch batch = {0};
    for (size_t i = 0; i < count; i++) {
        if (batch_add(&batch, entry_at(i), uses_numbers ? 0 : ++last_number) || i + 1 == count) {
            TRY(result_table_read(batch.rows, batch.count, on_record, context));
            batch.count = batch.bytes = 0;
        }
    }
    return RCHAN_OK;
}
