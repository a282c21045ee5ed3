#include "cli/map/sweep.h"

#include "cli/jobs/slots.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define DESCRIBE_FUNCTION "map.describe"
#define NUMBER_FUNCTION "map.number_slots"

enum { MASTER = 1 };

static pthread_mutex_t unpublished = PTHREAD_MUTEX_INITIALIZER; /* held until sweep_publish */
static const struct sweep *published;

static rchan_status list_of_words(rchan_value **out, const char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    rchan_item *items = calloc(count + 1, sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i] = RCHAN_ITEM(words[i]);
    rchan_status status = items ? rchan_list_new(out, items, count) : fail_memory();
    free(items);
    return status;
}

static rchan_status describe(const rchan_value *args, rchan_value **result, void *context) {
    (void)args, (void)context;
    pthread_mutex_lock(&unpublished);
    const struct sweep *sweep = published;
    pthread_mutex_unlock(&unpublished);
    if (!sweep)
        return rchan_fail("the sweep could not start");
    const struct job_settings *settings = &sweep->settings;
    RCHAN_AUTO rchan_value *words = NULL;
    TRY(list_of_words(&words, sweep->template.words));
    return rchan_pack(result, sweep->jobs, sweep->results, settings->slots, settings->gpus,
                      settings->timeout_ms, settings->tries, settings->halt_after, words,
                      sweep->template.is_shell_line, sweep->has_joblog);
}

static rchan_status number_slots(const rchan_value *args, rchan_value **result, void *context) {
    static atomic_int next_number = 1;
    int count = 0;
    (void)context;
    TRY(rchan_unpack(args, &count));
    return rchan_pack(result, atomic_fetch_add(&next_number, count));
}

rchan_status sweep_register(void) {
    pthread_mutex_lock(&unpublished);
    TRY(rchan_register(DESCRIBE_FUNCTION, describe, NULL));
    return rchan_register(NUMBER_FUNCTION, number_slots, NULL);
}

void sweep_publish(const struct sweep *sweep) {
    published = sweep;
    pthread_mutex_unlock(&unpublished);
}

rchan_status sweep_fetch(struct sweep *out) {
    struct job_settings *settings = &out->settings;
    RCHAN_AUTO rchan_value *description = NULL;
    RCHAN_AUTO rchan_value *list = NULL;
    bool is_shell_line = false;
    rchan_status status = rchan_remotecall_fetch(&description, MASTER, DESCRIBE_FUNCTION);
    if (status == RCHAN_NOT_FOUND)
        return rchan_fail("the master of this cluster is not a `rchan map`");
    TRY(status);
    TRY(rchan_unpack(description, &out->jobs, &out->results, &settings->slots, &settings->gpus,
                     &settings->timeout_ms, &settings->tries, &settings->halt_after, &list,
                     &is_shell_line, &out->has_joblog));
    const char **words = calloc(rchan_value_length(list) + 1, sizeof *words);
    if (!words)
        return fail_memory();
    for (size_t i = 0; !status && i < rchan_value_length(list); i++)
        status = rchan_value_at(list, i, &words[i]);
    out->template = template_of(words, ALL_PLACEHOLDERS, is_shell_line);
    return status;
}

rchan_status sweep_number_slots(int *first, size_t count) {
    return rchan_remotecall_fetch(first, MASTER, NUMBER_FUNCTION, count);
}

rchan_status sweep_halt_if_due(const struct sweep *sweep) {
    size_t given_up = 0;
    if (!sweep->settings.halt_after)
        return RCHAN_OK;
    TRY(count_given_up(sweep->jobs, &given_up));
    return given_up >= sweep->settings.halt_after ? rchan_close(sweep->jobs, NULL) : RCHAN_OK;
}
