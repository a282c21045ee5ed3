/* Reads the log of a Delta table; see delta_log.h.
 *
 * _delta_log has a commit for each version, named as 00000000000000000007.json, with one action on
 * each line. An action adds a file or removes one. A file that is added with a deletion vector has
 * rows that no longer count. Old commits are deleted once there is a checkpoint, which has an
 * action for each live file. A checkpoint is one or more files of Parquet or JSON, and it may keep
 * its actions in further Parquet files, called sidecars. */
#include "loaders/source/delta_log.h"

#include "loaders/base/plugin.h"
#include "loaders/base/support.h"
#include "loaders/formats/arrow/texts.h"
#include "loaders/source/discover.h"
#include "loaders/source/metadata.h"
#include "loaders/source/names.h"

#include <ctype.h>
#include <inttypes.h>

enum { VERSION_DIGITS = 20 };

void delta_log_clear(struct delta_log *log) {
    free(log->root);
    json_decref(log->folders);
    *log = (struct delta_log){0};
}

/* The log writes paths as URIs. Returns a string that the caller frees, or NULL. */
static char *decode(const char *uri) {
    char *path = calloc(strlen(uri) + 1, 1);
    for (char *to = path; to && *uri; to++) {
        bool is_escape = *uri == '%' && isxdigit((uint8_t)uri[1]) && isxdigit((uint8_t)uri[2]);
        *to = (char)(is_escape ? strtol((char[]){uri[1], uri[2], '\0'}, NULL, 16) : *uri);
        uri += is_escape ? 3 : 1;
    }
    return path;
}

static rchan_status set_state(struct delta_log *log, const char *uri, enum delta_state state) {
    FREE_AUTO char *decoded = decode(uri);
    if (!decoded)
        return fail_memory();
    const char *path = strncmp(decoded, "file:", 5) ? decoded : decoded + 5;
    while (!strncmp(path, "//", 2))
        path++;
    if (!strncmp(path, log->root, strlen(log->root)))
        path += strlen(log->root);
    FREE_AUTO char *folder = strndup(path, basename(path) - path);
    if (!folder || (!json_object_get(log->folders, folder) &&
                    json_object_set_new_nocheck(log->folders, folder, json_object())))
        return fail_memory();
    json_t *files = json_object_get(log->folders, folder);
    return json_object_set_new_nocheck(files, basename(path), json_integer(state)) ? fail_memory()
                                                                                   : RCHAN_OK;
}

static rchan_status read_parquet(struct delta_log *log, const char *path, bool is_sidecar);

static rchan_status read_sidecar(struct delta_log *log, const char *uri) {
    FREE_AUTO char *name = decode(basename(uri));
    FREE_AUTO char *path =
        name ? string_format("%s_delta_log/_sidecars/%s", log->root, name) : NULL;
    return path ? read_parquet(log, path, true) : fail_memory();
}

/* The fields of an action that say which files are live, and their columns in a checkpoint. */
enum { ADDED, DELETION_VECTOR, SIDECAR, FIELD_COUNT };
static const char *const columns[] = {"add.path", "add.deletionVector.storageType", "sidecar.path"};

static rchan_status take_added(const char *const *fields, void *log) {
    if (!fields[ADDED])
        return RCHAN_OK;
    return set_state(log, fields[ADDED], fields[DELETION_VECTOR] ? DELTA_ROWS_DELETED : DELTA_LIVE);
}

static rchan_status take_action(const char *const *fields, void *log) {
    return fields[SIDECAR] ? read_sidecar(log, fields[SIDECAR]) : take_added(fields, log);
}

static rchan_status read_parquet(struct delta_log *log, const char *path, bool is_sidecar) {
    const struct format *parquet = NULL;
    TRY(format_named(&parquet, "parquet"));
    TRY(format_load(&(const rchan_format *){NULL}, parquet));
    const struct text_reader *reader = plugin_find(parquet->plugin, "rchan_parquet_texts");
    if (!reader)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "%s is from another build of rchan",
                               parquet->plugin);
    return prefix_error(
        reader->read(path, columns, FIELD_COUNT, is_sidecar ? take_added : take_action, log), path);
}

static const char *path_in(const json_t *action, const char *kind) {
    return json_string_value(json_object_get(json_object_get(action, kind), "path"));
}

static rchan_status parse_lines(json_t *actions, const char *path) {
    FREE_AUTO char *text = NULL;
    size_t size = 0;
    TRY(metadata_read(&text, &size, path));
    const size_t flags = JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    for (size_t at = strspn(text, " \t\r\n"); at < size; at += strspn(text + at, " \t\r\n")) {
        json_error_t error;
        json_t *action = json_loadb(text + at, size - at, flags, &error);
        if (!action)
            return rchan_fail_with(RCHAN_IO, "%s is not JSON in UTF-8: in action %zu, %s", path,
                                   json_array_size(actions) + 1, error.text);
        if (json_array_append_new(actions, action))
            return fail_memory();
        at += error.position;
    }
    return RCHAN_OK;
}

/* A commit gives a file a new deletion vector by removing it and adding it, in either order. So the
 * removals are applied first. */
static rchan_status read_json(struct delta_log *log, const char *path) {
    json_auto_t *actions = json_array();
    TRY(parse_lines(actions, path));
    for (size_t i = 0; i < json_array_size(actions); i++) {
        const char *removed = path_in(json_array_get(actions, i), "remove");
        if (removed)
            TRY(set_state(log, removed, DELTA_REMOVED));
    }
    for (size_t i = 0; i < json_array_size(actions); i++) {
        const json_t *action = json_array_get(actions, i);
        const json_t *vector = json_object_get(json_object_get(action, "add"), "deletionVector");
        const char *fields[] = {path_in(action, "add"), json_is_object(vector) ? "" : NULL,
                                path_in(action, "sidecar")};
        TRY(take_action(fields, log));
    }
    return RCHAN_OK;
}

static const char *after_version(const char *path) {
    const char *name = basename(path);
    return strspn(name, "0123456789") == VERSION_DIGITS ? name + VERSION_DIGITS : "";
}

static uint64_t version_of(const char *path) { return strtoull(basename(path), NULL, 10); }

static bool is_commit(const char *path) { return !strcmp(after_version(path), ".json"); }

static bool is_checkpoint(const char *path) {
    return !strncmp(after_version(path), ".checkpoint.", 12) &&
           in_word_list(path_suffix(path), ".parquet .json");
}

/* Gives the number of files in the checkpoint that starts at `first`, or 0 if it lacks one. A
 * checkpoint of several files names them as VERSION.checkpoint.PART.TOTAL.parquet. */
static size_t count_parts(const struct string_list *checkpoints, size_t first) {
    char *end = NULL;
    const char *part = after_version(checkpoints->at[first]) + strlen(".checkpoint.");
    strtoull(part, &end, 10);
    if (end == part || *end != '.')
        return 1;
    size_t count = 0;
    while (first + count < checkpoints->count &&
           version_of(checkpoints->at[first + count]) == version_of(checkpoints->at[first]))
        count++;
    return count >= strtoull(end + 1, NULL, 10) ? count : 0;
}

/* Reads the oldest checkpoint that the commits from `*next` on can follow, and advances `*next`
 * past its version. */
static rchan_status read_checkpoint(struct delta_log *log, const struct string_list *checkpoints,
                                    uint64_t *next) {
    for (size_t first = 0; first < checkpoints->count; first++) {
        size_t count = count_parts(checkpoints, first);
        if (version_of(checkpoints->at[first]) + 1 < *next || !count)
            continue;
        *next = version_of(checkpoints->at[first]) + 1;
        log->has_lost_history = true;
        for (char **path = checkpoints->at + first; count--; path++)
            TRY(strcmp(path_suffix(*path), ".json") ? read_parquet(log, *path, false)
                                                    : read_json(log, *path));
        return RCHAN_OK;
    }
    return rchan_fail_with(RCHAN_IO, "it has no commit or whole checkpoint for version %" PRIu64,
                           *next - 1);
}

static rchan_status replay(struct delta_log *log) {
    STRING_LIST_AUTO struct string_list commits = {0};
    STRING_LIST_AUTO struct string_list checkpoints = {0};
    FREE_AUTO char *folder = string_format("%s_delta_log", log->root);
    TRY(folder ? paths_add_folder(&commits, folder, is_commit) : fail_memory());
    TRY(paths_add_folder(&checkpoints, folder, is_checkpoint));
    if (!commits.count && !checkpoints.count)
        return RCHAN_OK;
    names_sort(commits.at, commits.count);
    names_sort(checkpoints.at, checkpoints.count);
    log->folders = json_object();
    if (!log->folders)
        return fail_memory();
    /* `next` becomes the version from which no commit is missing. */
    uint64_t next = commits.count ? version_of(commits.at[commits.count - 1]) + 1 : 0;
    if (checkpoints.count)
        next = MAX(next, version_of(checkpoints.at[checkpoints.count - 1]) + 1);
    for (size_t i = commits.count; i && version_of(commits.at[i - 1]) + 1 == next; i--)
        next--;
    if (next)
        TRY(read_checkpoint(log, &checkpoints, &next));
    for (size_t i = 0; i < commits.count; i++)
        if (version_of(commits.at[i]) >= next)
            TRY(read_json(log, commits.at[i]));
    return RCHAN_OK;
}

rchan_status delta_log_read(struct delta_log *log, const char *root) {
    if (log->root && !strcmp(log->root, root))
        return RCHAN_OK;
    delta_log_clear(log);
    log->root = strdup(root);
    rchan_status status = log->root ? replay(log) : fail_memory();
    if (!status)
        return RCHAN_OK;
    delta_log_clear(log);
    return rchan_fail_with(status, "%s is a Delta table, but its log cannot be read: %s", root,
                           rchan_error());
}
