/* The table of I/O options, with their environment variables and defaults; see settings.h. */
#include "loaders/io/settings.h"

#include "common/parse.h"
#include "loaders/base/builder.h"
#include "loaders/base/support.h"
#include "loaders/base/thread_pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The order matters: the first two are written as words, and the last two are stored as size_t. */
enum kind { MODE, SWITCH, THREADS, THRESHOLD, SIZE };

static const struct {
    uint64_t highest;
    const char *wanted;
} kinds[] = {
    [MODE] = {RCHAN_MODE_AUTO, "auto, on or off"},
    [SWITCH] = {RCHAN_MODE_ON, "on or off"},
    [THREADS] = {MAX_THREADS, "a whole number from 1 to 256"},
    [THRESHOLD] = {INT64_MAX, "a size such as 0, 4096 or 16K"},
    [SIZE] = {INT64_MAX, "a size above 0, such as 65536, 64K, 8M or 1G"},
};

enum { MAX_VARIABLES = 3 };

#define FIELD(name) #name, offsetof(rchan_io_options, name)

static const struct setting {
    const char *name;
    size_t offset;
    enum kind kind;
    uint64_t default_value;
    const char *variables[MAX_VARIABLES];
} settings[SETTINGS] = {
    {FIELD(compat_mode), MODE, RCHAN_MODE_AUTO, {"RCHAN_COMPAT_MODE", "KVIKIO_COMPAT_MODE"}},
    {FIELD(gds_threshold), THRESHOLD, 16 * KIB, {"RCHAN_GDS_THRESHOLD", "KVIKIO_GDS_THRESHOLD"}},
    {FIELD(task_size), SIZE, 4 * MIB, {"RCHAN_TASK_SIZE", "KVIKIO_TASK_SIZE"}},
    {FIELD(read_threads),
     THREADS,
     0,
     {"RCHAN_READ_THREADS", "KVIKIO_NTHREADS", "KVIKIO_NUM_THREADS"}},
    {FIELD(bounce_buffer_size),
     SIZE,
     16 * MIB,
     {"RCHAN_BOUNCE_BUFFER_SIZE", "KVIKIO_BOUNCE_BUFFER_SIZE"}},
    {FIELD(direct_io), MODE, RCHAN_MODE_OFF, {"RCHAN_DIRECT_IO", "KVIKIO_AUTO_DIRECT_IO_READ"}},
    {FIELD(cufile_stats), SWITCH, RCHAN_MODE_OFF, {"RCHAN_CUFILE_STATS"}},
};

static const char *const mode_names[] = {"", "off", "on", "auto"};
static const char *const mode_words[] = {"", "off false no 0", "on true yes 1", "auto"};

static int64_t get(const rchan_io_options *options, const struct setting *setting) {
    const void *field = (const char *)options + setting->offset;
    return setting->kind >= THRESHOLD ? (int64_t)(*(const size_t *)field) : *(const int *)field;
}

static void set(rchan_io_options *options, const struct setting *setting, uint64_t value) {
    void *field = (char *)options + setting->offset;
    if (setting->kind >= THRESHOLD)
        *(size_t *)field = value;
    else
        *(int *)field = (int)value;
}

/* Returns 0 if the text is not a valid value of this kind. Zero also means "not set", so a
 * threshold of 0 is stored as 1, which has the same effect. */
static uint64_t value_of(enum kind kind, const char *text) {
    for (int mode = RCHAN_MODE_OFF; kind <= SWITCH && mode <= RCHAN_MODE_AUTO; mode++)
        if (in_word_list(text, mode_words[mode]))
            return mode;
    uint64_t number = 0;
    if (kind <= SWITCH || !parse_size(text, &number))
        return 0;
    return MAX(number, kind == THRESHOLD);
}

/* Works as value_of does, for one of KvikIO's variables. Those are set for KvikIO's sake, so all
 * that it accepts is accepted here. It skips blanks, ignores what follows an integer, and takes any
 * integer but 0 for "on". It has no upper limits, so the value is clamped to ours. */
static uint64_t kvikio_value_of(enum kind kind, const char *text) {
    char word[32] = "";
    uint64_t value = sscanf(text, "%31s", word) == 1 ? value_of(kind, word) : 0;
    char *end = NULL;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (!value && end != text && !errno) {
        if (kind <= SWITCH)
            return number ? RCHAN_MODE_ON : RCHAN_MODE_OFF;
        value = number < 0 ? 0 : MAX(number, kind == THRESHOLD);
    }
    return MIN(value, kinds[kind].highest);
}

static rchan_status parse(rchan_io_options *options, const struct setting *setting,
                          const char *subject, const char *text) {
    bool is_kvikio = !strncmp(subject, "KVIKIO_", strlen("KVIKIO_"));
    uint64_t value = (is_kvikio ? kvikio_value_of : value_of)(setting->kind, text);
    if (!value || value > kinds[setting->kind].highest)
        return rchan_fail_with(RCHAN_INVALID, "%s wants %s, not '%s'", subject,
                               kinds[setting->kind].wanted, text);
    set(options, setting, value);
    return RCHAN_OK;
}

rchan_status rchan_io_option_parse(rchan_io_options *options, const char *name, const char *text) {
    if (!options || !name || !text)
        return rchan_fail_with(RCHAN_INVALID, "rchan_io_option_parse needs options, name and text");
    for (const struct setting *setting = settings; setting < settings + SETTINGS; setting++)
        if (!strcmp(setting->name, name))
            return parse(options, setting, name, text);
    return rchan_fail_with(RCHAN_NOT_FOUND, "there is no I/O option named %s", name);
}

/* Fills in one option. `*origin` becomes "option", the name of a variable, or "default". */
static rchan_status resolve_one(rchan_io_options *options, const struct setting *setting,
                                int default_threads, const char **origin) {
    int64_t given = get(options, setting);
    *origin = "option";
    if ((uint64_t)given > kinds[setting->kind].highest)
        return rchan_fail_with(RCHAN_INVALID, "%s wants %s, not %" PRId64, setting->name,
                               kinds[setting->kind].wanted, given);
    if (given)
        return RCHAN_OK;
    for (int i = 0; i < MAX_VARIABLES && setting->variables[i]; i++) {
        *origin = setting->variables[i];
        const char *text = getenv(*origin);
        if (text && *text)
            return parse(options, setting, *origin, text);
    }
    *origin = "default";
    set(options, setting,
        setting->kind == THREADS ? (uint64_t)default_threads : setting->default_value);
    return RCHAN_OK;
}

rchan_status settings_resolve(rchan_io_options *out, const rchan_io_options *given,
                              int default_threads) {
    *out = given ? *given : (rchan_io_options){0};
    for (int i = 0; i < SETTINGS; i++)
        TRY(resolve_one(out, &settings[i], default_threads, &(const char *){NULL}));
    return RCHAN_OK;
}

int settings_default_threads(void) {
    return MIN(MAX(rchan_cores_available(), 2), MAX_DEFAULT_THREADS);
}

rchan_status settings_describe(rchan_value **out, const rchan_io_options *given) {
    rchan_io_options options = given ? *given : (rchan_io_options){0};
    struct builder all = {0};
    for (const struct setting *setting = settings; !all.status && setting < settings + SETTINGS;
         setting++) {
        const char *origin = NULL;
        struct builder one = {
            .status = resolve_one(&options, setting, settings_default_threads(), &origin)};
        int64_t value = one.status ? 0 : get(&options, setting);
        if (setting->kind <= SWITCH)
            BUILDER_ADD(&one, "value", mode_names[value]);
        else
            BUILDER_ADD(&one, "value", value);
        BUILDER_ADD(&one, "from", origin);
        builder_nest(&all, setting->name, &one);
    }
    return builder_finish(out, &all);
}

rchan_status settings_pack(rchan_value **out, const rchan_io_options *options) {
    rchan_item items[SETTINGS];
    for (int i = 0; i < SETTINGS; i++)
        items[i] = RCHAN_ITEM(get(options, &settings[i]));
    return rchan_list_new(out, items, SETTINGS);
}

rchan_status settings_unpack(rchan_io_options *out, const rchan_value *packed) {
    for (int i = 0; i < SETTINGS; i++) {
        uint64_t value = 0;
        TRY(rchan_value_at(packed, i, &value));
        set(out, &settings[i], value);
    }
    return RCHAN_OK;
}
