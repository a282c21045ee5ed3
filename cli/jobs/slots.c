/* Each slot's thread leases a job, runs it, and releases the lease, until something ends that:
 *
 *   - The channel ends. Its owner keeps a slot waiting while another has a job that may return.
 *   - A callback fails. The other slots finish the jobs that they have, and take no more.
 *   - A signal arrives, or the channel's owner is gone. The calling thread, which otherwise only
 *     waits, then ends the running commands. Their jobs return with no try counted.
 *
 * The owner tells the slots apart by their index. It decides which of them may retry a job, and
 * rests one that fails what others finish: see rchan_lease_take_with.
 *
 * A slot starts the next one when it gets its first job. So there are few more threads than jobs.
 *
 * `state.mutex` guards the rest of `state`, and is never held while waiting in rchan. */
#include "cli/jobs/slots.h"

#include "common/clock.h"

#include <pthread.h>
#include <stdatomic.h>

enum { CHECK_MS = 50 };

static const struct slots *config;
static atomic_bool has_callback_failed;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t all_ended;
    size_t started, living;
    struct slots_end end;
    struct saved_error error;
} state = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

rchan_status slots_configure(struct slots *slots, const struct job_settings *settings,
                             size_t default_count, size_t rank, size_t sharers) {
    struct gpus *gpus = &slots->gpus;
    if (*settings->gpus) {
        TRY(gpus_find(gpus, settings->gpus));
        size_t listed = gpus->count;
        gpus->count = 0;
        for (size_t i = rank % listed; i < listed; i += sharers)
            memmove(gpus->ids[gpus->count++], gpus->ids[i], GPU_ID_CAPACITY);
    }
    slots->count = settings->slots ? settings->slots : gpus->count ? gpus->count : default_count;
    slots->timeout_ms = settings->timeout_ms;
    return RCHAN_OK;
}

rchan_status count_given_up(rchan_channel *jobs, size_t *out) {
    RCHAN_AUTO rchan_value *set_aside = NULL;
    TRY(rchan_lease_set_aside(jobs, &set_aside));
    *out = rchan_value_length(set_aside);
    return RCHAN_OK;
}

/* Of several ends, the one that explains the most is reported. */
enum weight { NO_END, STOPPED, CHANNEL_ENDED, OWNER_DIED, CALLBACK_FAILED };

static enum weight weight_of(struct slots_end end) {
    if (!end.status)
        return NO_END;
    if (end.status == RCHAN_CANCELLED)
        return STOPPED;
    if (end.is_from_callback)
        return CALLBACK_FAILED;
    return end.status == RCHAN_DIED ? OWNER_DIED : CHANNEL_ENDED;
}

static void note_end(struct slots_end end) {
    pthread_mutex_lock(&state.mutex);
    end.has_lost_runs |= state.end.has_lost_runs;
    state.end.has_lost_runs = end.has_lost_runs;
    if (weight_of(end) > weight_of(state.end)) {
        state.end = end;
        error_save(&state.error);
    }
    pthread_mutex_unlock(&state.mutex);
}

static bool is_stopping(void *unused) {
    (void)unused;
    return runs_are_stopping();
}

static bool takes_no_more(void *unused) { return is_stopping(unused) || has_callback_failed; }

static void warn_of_rest(int failures, void *context) {
    const struct slot *slot = context;
    char message[sizeof slot->name + 128];
    snprintf(message, sizeof message,
             "%s failed %d jobs that others then finished, so it is rested while they can work",
             slot->name, failures);
    config->warn(message);
}

/* Takes over the lease. */
static rchan_status do_job(const struct slot *slot, rchan_lease *lease) {
    bool has_failed = false;
    int attempt = rchan_lease_attempt(lease);
    rchan_set_interrupt(is_stopping, NULL);
    rchan_status status =
        takes_no_more(NULL) ? RCHAN_CANCELLED : config->run(slot, lease, &has_failed);
    if (status) {
        has_callback_failed = true;
        note_end((struct slots_end){status, .is_from_callback = true, .has_lost_runs = true});
        rchan_set_interrupt(NULL, NULL);
        rchan_lease_keep(lease, 0);
    }
    rchan_release(lease);
    TRY(status);
    status = has_failed ? config->after_failure(attempt) : RCHAN_OK;
    if (status) {
        has_callback_failed = true;
        note_end((struct slots_end){status, .is_from_callback = true});
    }
    return status;
}

static void start_next_slot(void);

static void do_jobs(struct slot *slot) {
    rchan_lease_options taker = {(int)slot->options.index, RETRY_DELAY_MS, warn_of_rest, slot};
    for (bool is_first = true; !takes_no_more(NULL); is_first = false) {
        rchan_lease *lease = NULL;
        rchan_set_interrupt(takes_no_more, NULL);
        rchan_status status = rchan_lease_take_with(config->jobs, RCHAN_FOREVER, &taker, &lease);
        if (status) {
            note_end((struct slots_end){status});
            return;
        }
        if (is_first)
            start_next_slot();
        if (do_job(slot, lease))
            return;
    }
}

static void *slot_thread(void *slot) {
    do_jobs(slot);
    rchan_set_interrupt(NULL, NULL);
    free(slot);
    pthread_mutex_lock(&state.mutex);
    if (!--state.living)
        pthread_cond_signal(&state.all_ended);
    pthread_mutex_unlock(&state.mutex);
    return NULL;
}

/* Returns 0 or an errno. */
static int start_slot(size_t index) {
    struct slot *slot = calloc(1, sizeof *slot);
    if (!slot)
        return ENOMEM;
    const char *gpu = config->gpus.count ? config->gpus.ids[index % config->gpus.count] : NULL;
    slot->number = config->first_number + (int)index;
    slot->options = (struct run_options){index, gpu, config->timeout_ms};
    snprintf(slot->name, sizeof slot->name, "slot %d%s%s%s%s%s", slot->number, gpu ? " (GPU " : "",
             gpu ? gpu : "", gpu ? ")" : "", config->host ? " on " : "",
             config->host ? config->host : "");
    pthread_t thread;
    int error = pthread_create(&thread, NULL, slot_thread, slot);
    if (error)
        free(slot);
    else
        pthread_detach(thread);
    return error;
}

static void start_next_slot(void) {
    pthread_mutex_lock(&state.mutex);
    size_t index = state.started;
    int error = index < config->count ? start_slot(index) : 0;
    if (index < config->count && !error) {
        state.started++;
        state.living++;
    }
    pthread_mutex_unlock(&state.mutex);
    if (!error)
        return;
    rchan_fail("only %zu of %zu slots can run, because no thread can be started: %s", index,
               config->count, strerror(error));
    if (index)
        config->warn(rchan_error());
    else
        note_end((struct slots_end){RCHAN_LIMIT, .is_from_callback = true});
}

/* Returns whether every slot has ended, after waiting up to CHECK_MS for that. */
static bool await_slots_briefly(void) {
    int64_t deadline = deadline_after(CHECK_MS);
    struct timespec until = {deadline / SECOND_NS, deadline % SECOND_NS};
    pthread_mutex_lock(&state.mutex);
    if (state.living)
        pthread_cond_clockwait(&state.all_ended, &state.mutex, CLOCK_MONOTONIC, &until);
    bool have_ended = !state.living;
    pthread_mutex_unlock(&state.mutex);
    return have_ended;
}

struct slots_end slots_run(const struct slots *slots) {
    config = slots;
    start_next_slot();
    while (!await_slots_briefly()) {
        bool is_owner_gone =
            rchan_process_describe(rchan_owner(slots->jobs), &(rchan_process_info){0});
        if (is_owner_gone)
            note_end((struct slots_end){RCHAN_DIED});
        if (is_owner_gone || runs_are_stopping())
            runs_stop();
    }
    if (runs_are_stopping())
        note_end((struct slots_end){rchan_fail_with(RCHAN_CANCELLED, "the jobs were stopped")});
    error_restore_always(&state.error);
    return state.end;
}
