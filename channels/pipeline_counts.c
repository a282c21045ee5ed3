#include "channels/pipeline_counts.h"

static struct pipeline_count *find(struct pipeline_count *table, const struct message *request) {
    struct pipeline_id id;
    memset(&id, 0, sizeof id); /* The hash reads it as bytes. */
    id.process = request->from;
    id.number = request->put.pipeline;
    struct pipeline_count *count = NULL;
    HASH_FIND(hh, table, &id, sizeof id, count);
    return count;
}

static struct pipeline_count *add(struct pipeline_counts *counts, const struct message *request) {
    struct pipeline_count *count = calloc(1, sizeof *count);
    if (!count)
        return NULL;
    count->id = (struct pipeline_id){request->from, request->put.pipeline};
    HASH_ADD(hh, counts->table, id, sizeof count->id, count);
    if (count->hh.tbl) /* uthash leaves it NULL when it runs out of memory */
        return count;
    free(count);
    return NULL;
}

struct pipeline_count *pipeline_count_of(struct pipeline_counts *counts,
                                         const struct message *request) {
    struct pipeline_count *count = counts->recent;
    if (count && count->id.process == request->from && count->id.number == request->put.pipeline)
        return count;
    count = find(counts->table, request);
    counts->recent = count ? count : add(counts, request);
    return counts->recent;
}

static void remove_count(struct pipeline_counts *counts, struct pipeline_count *count) {
    /* NOLINTNEXTLINE(clang-analyzer-*): it cannot see the shape of the table. */
    HASH_DELETE(hh, counts->table, count);
    free(count);
    counts->recent = NULL;
}

void pipeline_count_remove(struct pipeline_counts *counts, const struct message *request) {
    struct pipeline_count *count = find(counts->table, request);
    if (count)
        remove_count(counts, count);
}

void pipeline_counts_remove(struct pipeline_counts *counts, int process) {
    for (struct pipeline_count *count = counts->table, *next = NULL; count; count = next) {
        next = count->hh.next;
        if (!process || count->id.process == process)
            remove_count(counts, count);
    }
}
