/* What a slot tells the master of `rchan map` about one try of a job. An item of the results
 * channel is either such a record, or the text of a warning. */
#pragma once

#include "cli/jobs/placeholder.h"
#include "cli/jobs/run.h"

#include <rchan/rchan.h>

#define LOST_TRY_ERROR "the worker that was running it died or left"

/* It holds each of its texts and values, and record_release releases them. */
struct record {
    int64_t number;
    rchan_value *input, *columns; /* as in the job: text, and a list of text */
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

/* This only reads the record, which may borrow all that it points to. */
rchan_status record_pack(rchan_value **out, const struct record *record);

rchan_status record_unpack(struct record *out, const rchan_value *value);
void record_release(struct record *record);

/* Reads the number, the input and the columns from a job into a record. */
rchan_status record_read_job(struct record *out, const rchan_value *job);

static inline struct span span_of(const rchan_value *text) {
    size_t size = rchan_value_length(text);
    return (struct span){size ? rchan_value_bytes(text) : "", size};
}
