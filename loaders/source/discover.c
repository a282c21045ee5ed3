#include "loaders/source/discover.h"

#include "loaders/base/support.h"
#include "loaders/source/index.h"
#include "loaders/source/names.h"
#include "loaders/source/pattern.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_is_folder(const char *path) {
    struct stat facts;
    return !stat(path, &facts) && S_ISDIR(facts.st_mode);
}

char *path_absolute(const char *path) {
    FREE_AUTO char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    return folder ? string_format("%s/%s", folder, path) : strdup(path);
}

static bool is_hidden(const char *path) { return strspn(basename(path), "._"); }

static bool is_plain_file(const char *path) { return !is_hidden(path) && !path_is_folder(path); }

bool path_is_npy_shard(const char *path) {
    return is_among(path_suffix(path), npy_format.suffixes) && is_plain_file(path);
}

rchan_status paths_add_folder(struct texts *paths, const char *folder,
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
            status = string_list_add(paths, path);
    }
    if (!status && errno)
        status = fail_file(folder, "list it");
    closedir(entries);
    return status;
}

static rchan_status add_index(struct choice *choice, const char *path) {
    TRY(string_list_add(&choice->indexes, path));
    return index_read(path, &choice->shards, &choice->indexed_tensors);
}

/* `index` starts as "", and is left so if none of the files is one. */
static rchan_status find_index(const char **index, const struct texts *files) {
    for (size_t i = 0; i < files->count; i++) {
        if (path_is_main_index(files->at[i]) && **index)
            return rchan_fail_with(RCHAN_INVALID,
                                   "%s and %s are the indexes of two checkpoints; give one of them "
                                   "as the source",
                                   *index, files->at[i]);
        if (path_is_main_index(files->at[i]))
            *index = files->at[i];
    }
    return RCHAN_OK;
}

static bool is_safetensors(const char *path) {
    return is_among(path_suffix(path), safetensors_format.suffixes);
}

static bool is_model_folder(const struct texts *files) {
    bool has_config = false;
    bool has_weights = false;
    for (size_t i = 0; i < files->count; i++) {
        has_config = has_config || !strcmp(basename(files->at[i]), "config.json");
        has_weights = has_weights || is_safetensors(files->at[i]);
    }
    return has_config && has_weights;
}

/* A model's folder may hold the same weights for other frameworks, as tf_model.h5 and
 * pytorch_model.bin, and in formats that rchan does not read. */
static void drop_other_frameworks(struct texts *files) {
    for (size_t i = files->count; i-- > 0;) {
        char *path = files->at[i];
        if (!is_safetensors(path) &&
            (strstr(basename(path), "_model") || !format_by_suffix(path))) {
            free(path);
            files->at[i] = files->at[--files->count];
        }
    }
}

static bool may_be_checkpoint(const struct choice *choice, const struct texts *files) {
    return choice->wanted ? choice->wanted->table == &safetensors_format
                          : selection_best_rank(choice, files) < NPY;
}

static rchan_status add_folder(struct choice *choice, const char *given) {
    FREE_AUTO char *folder = strdup(given);
    if (!folder)
        return fail_allocation();
    for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--)
        folder[end - 1] = '\0';
    FREE_AUTO char *escaped = names_escape(folder);
    STRING_LIST_AUTO struct texts files = {0};
    rchan_status status =
        escaped ? paths_add_folder(&files, folder, is_plain_file) : fail_allocation();
    if (status)
        return status;
    bool is_model = false;
    if (may_be_checkpoint(choice, &files)) {
        const char *index = "";
        names_sort(files.at, files.count);
        TRY(find_index(&index, &files));
        if (*index)
            return add_index(choice, index);
        if ((is_model = is_model_folder(&files)))
            drop_other_frameworks(&files);
    }
    if (selection_best_rank(choice, &files) == NOTE)
        return rchan_fail_with(
            RCHAN_NOT_FOUND,
            "%s has no shards; for those in its subfolders, give the pattern '%s/**'", folder,
            escaped);
    const struct texts *shards = &choice->shards;
    size_t first = shards->count;
    TRY(choice_add(choice, &files, true));
    choice->is_model |=
        is_model && !names_differ_only_in_numbers(shards->at + first, shards->count - first);
    return names_check_sequences(shards->at + first, shards->count - first, escaped);
}

/* For a pattern that matches both: it empties whichever list has the poorer shards. */
static rchan_status choose_files_or_folders(const struct choice *choice, struct texts *files,
                                            struct texts *folders, const char *pattern) {
    STRING_LIST_AUTO struct texts inner = {0};
    enum rank rank = selection_best_rank(choice, files);
    for (size_t i = 0; rank == KNOWN && i < folders->count; i++)
        paths_add_folder(&inner, folders->at[i], is_plain_file); /* an unreadable one has none */
    enum rank inner_rank = selection_best_rank(choice, &inner);
    if (inner_rank == KNOWN)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s matches both shards and folders of shards; end it with a '/' "
                               "for the folders, or with the files' suffix",
                               pattern);
    string_list_clear(rank >= KNOWN && rank > inner_rank ? folders : files);
    return RCHAN_OK;
}

static rchan_status add_pattern(struct choice *choice, const char *pattern) {
    STRING_LIST_AUTO struct texts matches = {0};
    STRING_LIST_AUTO struct texts files = {0};
    STRING_LIST_AUTO struct texts folders = {0};
    bool open_ended = strchr("*/", pattern[strlen(pattern) - 1]);
    rchan_status status = pattern_match(&matches, pattern);
    for (size_t i = 0; !status && i < matches.count; i++)
        if (is_plain_file(matches.at[i]))
            status = string_list_add(&files, matches.at[i]);
        else if (!is_hidden(matches.at[i]) && !strstr(pattern, "**"))
            status = string_list_add(&folders, matches.at[i]);
    if (status ||
        (folders.count && (status = choose_files_or_folders(choice, &files, &folders, pattern))))
        return status;
    if (!files.count && !folders.count)
        return rchan_fail_with(RCHAN_NOT_FOUND, "no shard matches the pattern %s", pattern);
    if (files.count == 1 && !folders.count && path_is_index(files.at[0]))
        return add_index(choice, files.at[0]);
    status = choice_add(choice, &files, open_ended);
    names_sort(folders.at, folders.count);
    for (size_t i = 0; !status && i < folders.count; i++)
        status = add_folder(choice, folders.at[i]);
    return status;
}

/* A name that exists is taken as it is, even if it has a glob's characters. */
static rchan_status add_source(struct choice *choice, const char *source) {
    struct stat facts;
    if (strpbrk(source, "*?[{") && lstat(source, &facts))
        return add_pattern(choice, source);
    if (path_is_folder(source))
        return add_folder(choice, source);
    return path_is_index(source) ? add_index(choice, source) : string_list_add(&choice->shards, source);
}

/* A shell expands model* to an index and also to the files that it names. */
static void drop_repeats(struct texts *files) {
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        size_t same = 0;
        while (same < kept && strcmp(files->at[same], files->at[i]) != 0)
            same++;
        if (same < kept)
            free(files->at[i]);
        else
            files->at[kept++] = files->at[i];
    }
    files->count = kept;
}

rchan_status discover(struct choice *choice, const char *const *sources, size_t count) {
    STRING_LIST_AUTO struct texts given = {0};
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = sources[i] && *sources[i]
                     ? string_list_add(&given, sources[i])
                     : rchan_fail_with(RCHAN_INVALID, "a source's path is empty");
    if (!status)
        names_sort_globbed(given.at, given.count);
    for (size_t i = 0; !status && i < given.count; i++)
        status = add_source(choice, given.at[i]);
    if (choice->indexes.count)
        drop_repeats(&choice->shards);
    return status;
}
