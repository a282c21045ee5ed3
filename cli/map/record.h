/* What a slot tells the master of `rchan map` about one try of a job. An item of the results
 * channel is such a record, or the text of a warning, or the bytes of a batch from resume.h. */
#pragma once

#include "cli/jobs/placeholder.h"
#include "cli/jobs/run.h"

#include <rchan/rchan.h>

#define LOST_TRY_ERROR "the worker that was running it died or left"

/* It holds each of its texts and values, and record_release releases them. */
struct record {
    int64_t number;
    rchan_value *input, *columns; /* as in the job: text, and a list of text */
    int64_t row; /* the id of the job's row in the journal, or 0 if there is none */
    int attempt;
    bool is_start;     /* the try is only beginning, and another record will tell its end */
    bool is_last;      /* the job has succeeded, or has been given up */
    const char *error; /* "" if the try succeeded; otherwise it calls the job "it" */
    int process, slot;
    const char *host, *gpu; /* the GPU is "" if there is none */
    const char *command;    /* "" unless there is a job log */
    struct run_summary run;
    rchan_value *output, *errors; /* as text, which need not be UTF-8 */
};

typedef rchan_status record_handler(const struct record *record, void *context);

/* This only reads the record, which may borrow all that it points to. */
rchan_status record_pack(rchan_value **out, const struct record *record);

rchan_status record_unpack(struct record *out, const rchan_value *value);
void record_release(struct record *record);

/* Reads the number, the input, the columns and the row from a job into a record. */
rchan_status record_read_job(struct record *out, const rchan_value *job);

/* These convert between a list of columns and bytes in which a NUL follows each column. The journal
 * keeps those bytes, because its JSON of the list cannot hold text that is not UTF-8. */
rchan_status columns_to_bytes(rchan_value **out, const rchan_value *columns);
rchan_status columns_from_bytes(rchan_value **out, struct span bytes);

static inline struct span span_of(const rchan_value *text) {
    size_t size = rchan_value_length(text);
    return (struct span){size ? rchan_value_bytes(text) : "", size};
}
