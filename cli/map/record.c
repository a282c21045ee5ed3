#include "cli/map/record.h"

#include "common/try.h"

rchan_status record_pack(rchan_value **out, const struct record *record) {
    const struct run_summary *run = &record->run;
    RCHAN_AUTO rchan_value *summary = NULL;
    TRY(rchan_pack(&summary, run->start, run->seconds, run->exit_code, run->signal,
                   run->has_timed_out, run->output_bytes));
    return rchan_pack(out, record->number, record->input, record->columns, record->attempt,
                      record->is_last, record->error, record->process, record->slot, record->host,
                      record->gpu, record->command, summary, record->output, record->errors);
}

rchan_status record_unpack(struct record *out, const rchan_value *value) {
    struct run_summary *run = &out->run;
    RCHAN_AUTO rchan_value *summary = NULL;
    TRY(rchan_unpack(value, &out->number, &out->input, &out->columns, &out->attempt, &out->is_last,
                     &out->error, &out->process, &out->slot, &out->host, &out->gpu, &out->command,
                     &summary, &out->output, &out->errors));
    return rchan_unpack(summary, &run->start, &run->seconds, &run->exit_code, &run->signal,
                        &run->has_timed_out, &run->output_bytes);
}

void record_release(struct record *record) {
    const void *held[] = {record->input, record->columns, record->error,  record->host,
                          record->gpu,   record->command, record->output, record->errors};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        rchan_release(held[i]);
}

rchan_status record_read_job(struct record *out, const rchan_value *job) {
    return rchan_unpack(job, &out->number, &out->input, &out->columns);
}
