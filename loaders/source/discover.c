#include "loaders/source/discover.h"

#include "loaders/base/support.h"
#include "loaders/source/names.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

void paths_clear(struct paths *paths) {
    while (paths->count)
        free(paths->at[--paths->count]);
    free(paths->at);
    *paths = (struct paths){0};
}

rchan_status paths_add(struct paths *paths, const char *path) {
    if (paths->count == paths->capacity) {
        char **grown = reallocarray(paths->at, 2 * paths->capacity + 16, sizeof *grown);
        if (!grown)
            return fail_allocation();
        paths->at = grown;
        paths->capacity = 2 * paths->capacity + 16;
    }
    if (!(paths->at[paths->count] = strdup(path)))
        return fail_allocation();
    paths->count++;
    return RCHAN_OK;
}

bool path_is_folder(const char *path) {
    struct stat facts;
    return !stat(path, &facts) && S_ISDIR(facts.st_mode);
}

static bool is_stray(const char *path) { return strspn(basename(path), "._"); }

bool path_is_shard(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && !strcasecmp(suffix, ".npy") && !is_stray(path) && !path_is_folder(path);
}

rchan_status paths_add_folder(struct paths *paths, const char *folder,
                              bool (*wanted)(const char *path)) {
    DIR *entries = opendir(folder);
    if (!entries)
        return fail_file(folder, "list it");
    rchan_status status = RCHAN_OK;
    for (const struct dirent *entry = NULL; !status && (errno = 0, entry = readdir(entries));) {
        FREE_AUTO char *path = string_format("%s/%s", folder, entry->d_name);
        if (!path)
            status = fail_allocation();
        else if (wanted(path))
            status = paths_add(paths, path);
    }
    if (!status && errno)
        status = fail_file(folder, "list it");
    closedir(entries);
    return status;
}

static rchan_status add_folder(struct paths *paths, const char *given) {
    FREE_AUTO char *folder = strdup(given);
    if (!folder)
        return fail_allocation();
    for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--)
        folder[end - 1] = '\0';
    size_t first = paths->count;
    rchan_status status = paths_add_folder(paths, folder, path_is_shard);
    if (status)
        return status;
    FREE_AUTO char *escaped = names_escape(folder);
    if (!escaped)
        return fail_allocation();
    if (paths->count == first)
        return rchan_fail_with(
            RCHAN_NOT_FOUND,
            "%s has no .npy files; for those in its subfolders, give the pattern '%s/*/*.npy'",
            folder, escaped);
    names_sort(paths->at + first, paths->count - first);
    return names_check_sequences(paths->at + first, paths->count - first, escaped);
}

static rchan_status add_file_or_folder(struct paths *paths, const char *path) {
    return path_is_folder(path) ? add_folder(paths, path) : paths_add(paths, path);
}

/* A pattern that matches .npy files stands for them alone, so a bare star passes over a README. */
static rchan_status add_matches(struct paths *paths, char **matches, size_t count) {
    bool any_shard = false;
    bool any_folder = false;
    for (size_t i = 0; i < count; i++) {
        any_shard = any_shard || path_is_shard(matches[i]);
        any_folder = any_folder || path_is_folder(matches[i]);
    }
    names_sort(matches, count);
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++)
        if (any_shard ? path_is_shard(matches[i])
                      : !is_stray(matches[i]) && any_folder == path_is_folder(matches[i]))
            status = add_file_or_folder(paths, matches[i]);
    return status;
}

/* An unreadable folder must not pass for one with no shards. */
static int is_fatal(const char *path, int error) {
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

static rchan_status add_pattern(struct paths *paths, const char *pattern) {
    glob_t found = {0};
    size_t before = paths->count;
    int outcome = glob(pattern, GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, is_fatal, &found);
    rchan_status status = RCHAN_OK;
    if (!outcome)
        status = add_matches(paths, found.gl_pathv, found.gl_pathc);
    else if (outcome != GLOB_NOMATCH)
        status = fail_file(pattern, "list a folder on its way");
    globfree(&found);
    if (!status && paths->count == before)
        return rchan_fail_with(RCHAN_NOT_FOUND, "no shard matches the pattern %s", pattern);
    return status;
}

/* A name that exists is taken as it is, even if it has a glob's characters. */
static rchan_status add_source(struct paths *paths, const char *source) {
    struct stat facts;
    bool is_pattern = strpbrk(source, "*?[{") && lstat(source, &facts);
    return is_pattern ? add_pattern(paths, source) : add_file_or_folder(paths, source);
}

rchan_status discover(struct paths *out, const char *const *sources, size_t count) {
    PATHS_AUTO struct paths given = {0};
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = sources[i] && *sources[i]
                     ? paths_add(&given, sources[i])
                     : rchan_fail_with(RCHAN_INVALID, "a source's path is empty");
    if (!status)
        names_sort_globbed(given.at, given.count);
    for (size_t i = 0; !status && i < given.count; i++)
        status = add_source(out, given.at[i]);
    return status;
}
