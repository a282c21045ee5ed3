/* Reads a range or a list of a table's rows, for rchan_table_read and rchan_table_take. A request
 * is cut into tasks between chunks, and several threads share them if there is more than one. */
#include "loaders/base/thread_pool.h"
#include "loaders/table/reader.h"

#include <inttypes.h>

/* The least work in a task, as the bytes that could be read in that time. Reading one picked row
 * costs PICK_COST_BYTES besides its own bytes. A range that is smaller than a task counts as short,
 * and so uses the cache. */
#define TABLE_TASK_BYTES (2 * MIB)
#define PICK_COST_BYTES (4 * KIB)

/* A task, which may be as long as a chunk, checks for Ctrl-C after about this many bytes. */
#define TABLE_STEP_BYTES (16 * MIB)

struct table_request {
    const rchan_table *table;
    void *const *buffers;
    rchan_range rows;         /* the range of rows, or of indices of `picks` */
    const struct pick *picks; /* in the order of their rows; NULL for a range */
    rchan_range tile;

    _Atomic int64_t next; /* where the next task starts */
    atomic_bool has_failed;
};

static int64_t rows_in_bytes(const rchan_table *table, size_t bytes) {
    return (int64_t)divide_up(bytes, table->row_bytes);
}

static int64_t task_end(const struct table_request *request, int64_t start) {
    const rchan_table *table = request->table;
    int64_t end = request->rows.end;
    if (!request->picks) {
        int64_t rows = rows_in_bytes(table, TABLE_TASK_BYTES);
        return rows >= end - start ? end : MIN(end, table_chunk_of(table, start + rows - 1).end);
    }
    rchan_range chunk = {0, 0};
    size_t cost = 0;
    for (int64_t i = start; i < end; i++) {
        if (request->picks[i].row < chunk.end)
            continue;
        if (cost >= TABLE_TASK_BYTES)
            return i;
        int64_t gap = request->picks[i].row - chunk.end;
        chunk = table_chunk_of(table, request->picks[i].row);
        cost += (chunk.end - chunk.first) * table->row_bytes +
                MIN(gap * table->row_bytes, PICK_COST_BYTES * table->array_count);
    }
    return end;
}

/* Returns false if no task is left. */
static bool claim_task(rchan_range *task, struct table_request *request) {
    task->first = request->next;
    do {
        if (task->first == request->rows.end)
            return false;
        task->end = task_end(request, task->first);
    } while (!atomic_compare_exchange_weak(&request->next, &task->first, task->end));
    return true;
}

static rchan_status run_table_task(const struct table_request *request, struct open_files *files,
                                   rchan_range task) {
    const rchan_table *table = request->table;
    int64_t most = rows_in_bytes(table, TABLE_STEP_BYTES);
    for (int64_t at = task.first, end = 0; at < task.end && !request->has_failed; at = end) {
        end = at + MIN(most, task.end - at);
        if (at != request->rows.first)
            TRY(rchan_check_interrupt());
        TRY(request->picks ? table_read_picks(table, files, request->picks + at,
                                              request->picks + end, request->buffers)
                           : table_read_rows(table, files, (rchan_range){at, end}, request->tile,
                                             request->buffers, at - request->rows.first));
    }
    return RCHAN_OK;
}

static rchan_status run_table_tasks(void *context, size_t thread) {
    struct table_request *request = context;
    const rchan_table *table = request->table;
    rchan_range task;
    (void)thread;
    if (!claim_task(&task, request))
        return RCHAN_OK;
    struct open_files *files = table_cache_take_files(
        table->cache, request->picks ? request->picks[task.first].row : task.first);
    rchan_status status = files ? RCHAN_OK : open_files_new(&files, table->slot_count);
    while (!status) {
        status = run_table_task(request, files, task);
        if (request->has_failed || !claim_task(&task, request))
            break;
    }
    if (status)
        request->has_failed = true;
    if (files)
        table_cache_give_files(table->cache, files);
    return status;
}

/* More threads would not help a table that needs processes. */
static rchan_status run_table_request(struct table_request *request) {
    int threads = 1;
    request->next = request->rows.first;
    if (request->table->needs_processes ||
        task_end(request, request->rows.first) == request->rows.end)
        return run_table_tasks(request, 0);
    TRY(table_cache_threads(&threads, request->table->cache));
    return parallel_for(threads, threads, run_table_tasks, request);
}

static rchan_status check_table_buffers(const rchan_table *table, void *const *buffers,
                                        bool has_rows) {
    if (!table || !buffers)
        return rchan_fail_with(RCHAN_INVALID, "reading a table needs the table, and buffers");
    for (size_t i = 0; has_rows && i < table->array_count; i++)
        if (!buffers[i] && table->arrays[i].source->layout.row_bytes)
            return rchan_fail_with(RCHAN_INVALID, "the buffer for '%s' is NULL",
                                   table->arrays[i].name);
    return RCHAN_OK;
}

rchan_status rchan_table_read(const rchan_table *table, rchan_range rows, void *const *buffers) {
    TRY(check_table_buffers(table, buffers, rows.first < rows.end));
    if (rows.first < 0 || rows.first > rows.end || rows.end > table->rows)
        return rchan_fail_with(RCHAN_INVALID,
                               "rows %" PRId64 " up to %" PRId64
                               " are not a range of the table's %" PRId64,
                               rows.first, rows.end, table->rows);
    if (!table->row_bytes)
        return RCHAN_OK;
    /* A long read's tile takes in its first and last chunks, so that they bypass the cache. */
    struct table_request request = {.table = table, .buffers = buffers, .rows = rows, .tile = rows};
    if (rows.end - rows.first > rows_in_bytes(table, TABLE_TASK_BYTES))
        request.tile = (rchan_range){table_chunk_of(table, rows.first).first,
                                     table_chunk_of(table, rows.end - 1).end};
    return run_table_request(&request);
}

static int by_picked_row(const void *left, const void *right) {
    const struct pick *a = left;
    const struct pick *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

rchan_status rchan_table_take(const rchan_table *table, const int64_t *rows, size_t count,
                              void *const *buffers) {
    TRY(check_table_buffers(table, buffers, count));
    if (!count)
        return RCHAN_OK;
    if (!rows)
        return rchan_fail_with(RCHAN_INVALID, "rchan_table_take needs rows");
    FREE_AUTO struct pick *picks = calloc(count, sizeof *picks);
    if (!picks)
        return fail_memory();
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        picks[i] = (struct pick){rows[i], i};
        if (picks[i].row < 0 || picks[i].row >= table->rows)
            return rchan_fail_with(RCHAN_INVALID,
                                   "row %" PRId64 " is not among the table's %" PRId64 " rows",
                                   picks[i].row, table->rows);
        is_sorted &= !i || picks[i - 1].row <= picks[i].row;
    }
    if (!table->row_bytes)
        return RCHAN_OK;
    if (!is_sorted)
        qsort(picks, count, sizeof *picks, by_picked_row);
    return run_table_request(&(struct table_request){
        .table = table, .buffers = buffers, .rows = {0, (int64_t)count}, .picks = picks});
}
