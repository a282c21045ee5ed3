/* Finds the shard files of a source; see discover.h. The file has four parts, in this order:
 * 1. Expanding globs, in which `**` stands for any number of folders.
 * 2. Reading a checkpoint's index, which names the files to load.
 * 3. Ranking files by suffix, to choose the shards from a folder that holds several kinds of file.
 * 4. Applying those, and members.h, to each file, folder or glob that the user named. */
#include "loaders/source/discover.h"

#include "loaders/base/string_list.h"
#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/source/members.h"
#include "loaders/source/metadata.h"
#include "loaders/source/names.h"
#include "loaders/source/unsupported.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <jansson.h>
#include <search.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes glob fail on a folder that it cannot read, which would otherwise look like a folder with no
 * shards. */
static int is_fatal(const char *path, int error) {
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

static rchan_status match_plain(struct string_list *out, const char *pattern) {
    glob_t found = {0};
    int outcome = glob(pattern, GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, is_fatal, &found);
    rchan_status status = outcome && outcome != GLOB_NOMATCH
                              ? fail_file(pattern, "list a folder on its way")
                              : RCHAN_OK;
    for (size_t i = 0; !status && i < found.gl_pathc; i++)
        status = string_list_add(out, found.gl_pathv[i]);
    globfree(&found);
    return status;
}

static rchan_status pattern_match(struct string_list *out, const char *pattern);

static rchan_status match_in(struct string_list *out, const char *folder, const char *rest) {
    FREE_AUTO char *escaped = names_escape(folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    FREE_AUTO char *pattern = escaped ? string_format("%s%s%s", escaped, slash, rest) : NULL;
    return pattern ? pattern_match(out, pattern) : fail_memory();
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

/* Matches `rest` in a folder, unless that folder has been visited already through another link.
 * `seen` is a tsearch tree of the devices and inodes that have been visited. */
static rchan_status visit(struct string_list *out, void **seen, FTS *tree, FTSENT *folder,
                          const char *rest) {
    char *identity = string_format("%ju:%ju", (uintmax_t)folder->fts_statp->st_dev,
                                   (uintmax_t)folder->fts_statp->st_ino);
    char **kept = identity ? tsearch(identity, seen, by_text) : NULL;
    if (kept && *kept == identity)
        return match_in(out, folder->fts_path, rest);
    free(identity);
    fts_set(tree, folder, FTS_SKIP);
    return kept ? RCHAN_OK : fail_memory();
}

/* Queues a link to a folder behind the other roots, so that a folder is visited by its real path if
 * it has one in the tree. A broken link with no suffix may have pointed to a folder of shards, so
 * it is an error. */
static rchan_status follow_later(struct string_list *roots, const char *link) {
    struct stat info;
    if (!stat(link, &info))
        return S_ISDIR(info.st_mode) ? string_list_add(roots, link) : RCHAN_OK;
    return *path_suffix(link) ? RCHAN_OK : fail_file(link, "follow this link");
}

/* A partition's key may start with an underscore, as in _year=2024. */
static bool is_hidden_folder(const char *name) {
    return *name == '.' || (*name == '_' && !strchr(name, '='));
}

static rchan_status match_below(struct string_list *out, void **seen, struct string_list *roots,
                                char *root, const char *rest) {
    FTS *tree =
        fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree)
        return fail_file(root, "list it");
    rchan_status status = RCHAN_OK;
    while (!status) {
        FTSENT *entry = fts_read(tree);
        if (!entry)
            break;
        errno = entry->fts_errno;
        if (entry->fts_level && is_hidden_folder(entry->fts_name))
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_D)
            status = visit(out, seen, tree, entry, rest);
        else if (entry->fts_info == FTS_SL)
            status = follow_later(roots, entry->fts_path);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
            status = fail_file(entry->fts_path, "list it");
    }
    fts_close(tree);
    return status;
}

/* Returns the first `**` that begins a component of the path, or NULL. */
static const char *find_stars(const char *pattern) {
    const char *inner = strstr(pattern, "/**");
    return !strncmp(pattern, "**", 2) ? pattern : inner ? inner + 1 : NULL;
}

/* Appends the paths that match, in no particular order and possibly with repeats. A `**` enters
 * each folder once, and skips hidden folders. */
static rchan_status pattern_match(struct string_list *out, const char *pattern) {
    const char *stars = find_stars(pattern);
    if (!stars)
        return match_plain(out, pattern);
    const char *after = stars + strspn(stars, "*");
    const char *rest = *after != '/' ? after - 1 : after[1] ? after + 1 : "*";
    FREE_AUTO char *start = stars == pattern ? strdup("./") : strndup(pattern, stars - pattern);
    STRING_LIST_AUTO struct string_list roots = {0};
    rchan_status status = start ? match_plain(&roots, start) : fail_memory();
    void *seen = NULL;
    names_sort(roots.at, roots.count);
    for (size_t i = 0; !status && i < roots.count; i++)
        status = match_below(out, &seen, &roots, roots.at[i], rest);
    tdestroy(seen, free);
    return status;
}

static bool path_is_index(const char *path) {
    return !fnmatch("[!._]*.safetensors.index*.json", basename(path), 0);
}

/* Whether it is the main index, and not that of a variant such as
 * model.safetensors.index.fp16.json. */
static bool path_is_main_index(const char *path) {
    return !fnmatch("[!._]*.safetensors.index.json", basename(path), 0);
}

/* Reads a checkpoint's index as Hugging Face's libraries write it: a JSON file whose "weight_map"
 * maps each tensor's name to a file in the same folder. Appends those files, in order, and the
 * tensors' names. Fails with RCHAN_NOT_FOUND if a file is missing, and with RCHAN_IO if the index
 * is damaged. */
static rchan_status index_read(const char *path, struct string_list *files,
                               struct string_list *tensors) {
    json_auto_t *index = NULL;
    TRY(metadata_parse(&index, path));
    json_t *weight_map = json_object_get(index, "weight_map");
    if (!json_object_size(weight_map))
        return rchan_fail_with(RCHAN_IO, "%s has no weight_map that names a tensor", path);
    json_auto_t *seen = json_object();
    size_t first = files->count;
    const char *tensor = NULL;
    json_t *file = NULL;
    json_object_foreach(weight_map, tensor, file) {
        const char *name = json_string_value(file);
        if (!name || !*name)
            return rchan_fail_with(RCHAN_IO, "%s gives no file's name for the tensor '%s'", path,
                                   tensor);
        TRY(string_list_add(tensors, tensor));
        if (json_object_get(seen, name))
            continue;
        if (json_object_set_new(seen, name, json_true()))
            return fail_memory();
        TRY(metadata_add_named(files, path, name));
    }
    names_sort(files->at + first, files->count - first);
    return RCHAN_OK;
}

void selection_clear(struct selection *selection) {
    string_list_clear(&selection->shards);
    string_list_clear(&selection->others);
    string_list_clear(&selection->indexes);
    string_list_clear(&selection->indexed_tensors);
    string_list_clear(&selection->warnings);
    delta_log_clear(&selection->delta_log);
}

/* How likely a file is to be a shard, judging by its name. In a folder or a glob, the files of the
 * highest rank are the shards. AUXILIARY is for files such as a README. If the options ask for a
 * format, its files are WANTED and those of other formats are UNWANTED. */
enum rank { AUXILIARY, UNWANTED, UNKNOWN, RAW, KNOWN, NPY, WANTED };

static bool is_auxiliary(const char *path) {
    return in_word_list(
               path_suffix(path),
               ".json .md .txt .yaml .yml .toml .xml .html .log .crc .py .sh .md5 .sha256") ||
           in_word_list(basename(path), "README LICENSE Makefile MD5SUMS SHA256SUMS");
}

static enum rank rank_of(const char *path, const struct selection *selection) {
    const struct format *format = format_by_suffix(path);
    if (!format)
        return is_auxiliary(path) ? AUXILIARY : UNKNOWN;
    if (selection->wanted)
        return format == selection->wanted ? WANTED : UNWANTED;
    if (format->table == &npy_format)
        return selection->wants_names ? RAW : NPY;
    return format->table == &raw_format ? RAW : KNOWN;
}

static enum rank selection_best_rank(const struct selection *selection,
                                     const struct string_list *files) {
    enum rank best = AUXILIARY;
    for (size_t i = 0; i < files->count; i++)
        best = MAX(best, rank_of(files->at[i], selection));
    return best;
}

static bool is_numbered(const char *path) { return strspn(path_suffix(path), ".0123456789") > 1; }

/* Returns the text to put after `*` in a glob that matches files of the same kind. */
static const char *ending_of(const char *path) {
    return is_numbered(path) ? ".[0-9]*" : path_suffix(path);
}

static bool are_alike(const char *a, const char *b) {
    const struct format *format = format_by_suffix(a);
    if (format && format->table != &raw_format)
        return format == format_by_suffix(b);
    return !strcasecmp(ending_of(a), ending_of(b));
}

/* Sorts the files, and appends those of the highest rank to `chosen`. If `alike` is set, it fails
 * unless those are all of one kind. */
static rchan_status choose_by_rank(struct string_list *chosen, struct selection *selection,
                                   struct string_list *files, bool alike) {
    enum rank best = selection_best_rank(selection, files);
    names_sort(files->at, files->count);
    const char *last = NULL;
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->at[i];
        enum rank rank = rank_of(path, selection);
        if (i && !strcmp(files->at[i - 1], path))
            continue;
        if (rank == best && alike && last && !are_alike(last, path))
            return rchan_fail_with(RCHAN_INVALID,
                                   "%s and %s are of different kinds; choose one with a pattern "
                                   "that ends in '*%s'",
                                   last, path, ending_of(*path_suffix(path) ? path : last));
        if (rank == best) {
            TRY(string_list_add(chosen, path));
            last = path;
        } else if (rank != AUXILIARY && !selection->wanted) {
            TRY(string_list_add(&selection->others, path));
        }
    }
    return RCHAN_OK;
}

static uint64_t total_bytes(const struct string_list *files, const char **largest) {
    uint64_t bytes = 0;
    off_t most = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct stat info;
        off_t size = stat(files->at[i], &info) ? 0 : info.st_size;
        bytes += size;
        if (!i || size > most) {
            *largest = files->at[i];
            most = size;
        }
    }
    return bytes;
}

/* Warns if the skipped files have more bytes than the shards. */
static rchan_status warn_of_others(struct selection *selection) {
    const char *other = NULL;
    const char *shard = NULL;
    if (!selection->others.count ||
        total_bytes(&selection->others, &other) <= total_bytes(&selection->shards, &shard))
        return RCHAN_OK;
    rchan_fail("files such as %s were taken, and more bytes were passed over in files such as %s; "
               "choose with --format or a pattern",
               shard, other);
    return string_list_add(&selection->warnings, rchan_error());
}

bool path_is_folder(const char *path) {
    struct stat info;
    return !stat(path, &info) && S_ISDIR(info.st_mode);
}

char *path_absolute(const char *path) {
    FREE_AUTO char *folder = *path == '/' ? NULL : getcwd(NULL, 0);
    return folder ? string_format("%s/%s", folder, path) : strdup(path);
}

static bool is_hidden(const char *path) { return strspn(basename(path), "._"); }

static bool is_plain_file(const char *path) { return !is_hidden(path) && !path_is_folder(path); }

bool path_is_npy_shard(const char *path) {
    return in_word_list(path_suffix(path), npy_format.suffixes) && is_plain_file(path);
}

rchan_status paths_add_folder(struct string_list *paths, const char *folder,
                              bool (*wanted)(const char *path)) {
    DIR *entries = opendir(folder);
    if (!entries)
        return fail_file(folder, "list it");
    rchan_status status = RCHAN_OK;
    while (!status) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry)
            break;
        FREE_AUTO char *path = string_format("%s/%s", folder, entry->d_name);
        if (!path)
            status = fail_memory();
        else if (wanted(path))
            status = string_list_add(paths, path);
    }
    if (!status && errno)
        status = fail_file(folder, "list it");
    closedir(entries);
    return status;
}

static rchan_status add_index(struct selection *selection, const char *path) {
    TRY(string_list_add(&selection->indexes, path));
    return index_read(path, &selection->shards, &selection->indexed_tensors);
}

/* Sets `*index` to the main index among the files, and fails if there are two. `*index` must start
 * as "", and stays so if there is none. */
static rchan_status find_index(const char **index, const struct string_list *files) {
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
    return in_word_list(path_suffix(path), safetensors_format.suffixes);
}

static bool is_model_folder(const struct string_list *files) {
    bool has_config = false;
    bool has_weights = false;
    for (size_t i = 0; i < files->count; i++) {
        has_config = has_config || !strcmp(basename(files->at[i]), "config.json");
        has_weights = has_weights || is_safetensors(files->at[i]);
    }
    return has_config && has_weights;
}

/* A model's folder often holds the same weights for other frameworks, such as tf_model.h5 and
 * pytorch_model.bin. This removes the files that have "_model" in their names, and those of unknown
 * formats, but keeps every safetensors file. */
static void drop_other_frameworks(struct string_list *files) {
    for (size_t i = files->count; i-- > 0;) {
        char *path = files->at[i];
        if (!is_safetensors(path) &&
            (strstr(basename(path), "_model") || !format_by_suffix(path))) {
            free(path);
            files->at[i] = files->at[--files->count];
        }
    }
}

static bool may_be_checkpoint(const struct selection *selection, const struct string_list *files) {
    return selection->wanted ? selection->wanted->table == &safetensors_format
                             : selection_best_rank(selection, files) < NPY;
}

static rchan_status add_shards(struct selection *selection, const struct string_list *files) {
    for (size_t i = 0; i < files->count; i++)
        TRY(string_list_add(&selection->shards, files->at[i]));
    return RCHAN_OK;
}

/* Asks a folder which of its files of rank `least` or more belong to it. */
static rchan_status find_members(struct string_list *members, struct selection *selection,
                                 const char *folder, const struct string_list *files,
                                 enum rank least) {
    STRING_LIST_AUTO struct string_list candidates = {0};
    for (size_t i = 0; i < files->count; i++)
        if (rank_of(files->at[i], selection) >= MAX(least, UNWANTED))
            TRY(string_list_add(&candidates, files->at[i]));
    names_sort(candidates.at, candidates.count);
    return members_of_folder(members, selection, folder, &candidates);
}

/* Gives the shards of a folder that says which they are, and otherwise leaves `chosen` empty. A
 * whole set of any known format is preferred to .npy files beside it. A set that is not whole does
 * not keep those from loading. */
static rchan_status choose_members(struct string_list *chosen, struct selection *selection,
                                   const char *folder, const struct string_list *files) {
    enum rank best = selection_best_rank(selection, files);
    rchan_status status = find_members(chosen, selection, folder, files, MIN(best, KNOWN));
    if (status && status != RCHAN_NO_MEMORY && best == NPY)
        status = find_members(chosen, selection, folder, files, NPY);
    TRY(status);
    bool are_all_alike = true;
    for (size_t i = 1; i < chosen->count; i++)
        are_all_alike = are_all_alike && are_alike(chosen->at[0], chosen->at[i]);
    if (are_all_alike)
        return RCHAN_OK;
    STRING_LIST_AUTO struct string_list members = *chosen;
    *chosen = (struct string_list){0};
    return choose_by_rank(chosen, selection, &members, true);
}

static rchan_status fail_no_shards(const char *folder, const char *escaped) {
    TRY(check_not_in_zarr(folder));
    return rchan_fail_with(
        RCHAN_NOT_FOUND, "%s has no shards; for those in its subfolders, give the pattern '%s/**'",
        folder, escaped);
}

/* Gives the files that are anywhere below a folder's KEY=VALUE subfolders, if they may be a
 * table's. Hive itself gives its files no suffix. */
static rchan_status find_partition_files(struct string_list *files,
                                         const struct selection *selection, const char *folder,
                                         bool takes_unknown) {
    STRING_LIST_AUTO struct string_list matches = {0};
    if (selection->wanted && !format_is_table(selection->wanted))
        return RCHAN_OK;
    TRY(match_in(&matches, folder, "[!.=]*=*/**"));
    bool has_table = false;
    for (size_t i = 0; i < matches.count; i++) {
        const struct format *format = format_by_suffix(matches.at[i]);
        bool is_table = format && format_is_table(format);
        if ((is_table || !*path_suffix(matches.at[i])) && is_plain_file(matches.at[i]) &&
            !is_auxiliary(matches.at[i])) {
            TRY(string_list_add(files, matches.at[i]));
            has_table = has_table || is_table;
        }
    }
    if (!has_table && !takes_unknown)
        string_list_clear(files);
    return RCHAN_OK;
}

/* Gives the shards in a folder's partitions, if it has none of its own, and otherwise warns of
 * them. Writers number their files across the partitions, so a gap in one partition means nothing.
 */
static rchan_status choose_partitions(struct string_list *chosen, struct selection *selection,
                                      const char *folder, const char *escaped, enum rank own_rank) {
    STRING_LIST_AUTO struct string_list files = {0};
    rchan_status status = find_partition_files(&files, selection, folder, own_rank == AUXILIARY);
    bool has_own = chosen->count || own_rank >= KNOWN;
    if (status || !files.count)
        return has_own ? RCHAN_OK : status;
    if (has_own) {
        rchan_fail("%s has shards of its own, so its partitions were passed over, with files such "
                   "as %s; to load both, give the pattern '%s/**'",
                   folder, files.at[0], escaped);
        return string_list_add(&selection->warnings, rchan_error());
    }
    TRY(choose_by_rank(chosen, selection, &files, true));
    return members_check(chosen, selection, NAMED_AS_FOLDER);
}

static rchan_status add_folder(struct selection *selection, const char *given) {
    FREE_AUTO char *folder = strdup(given);
    if (!folder)
        return fail_memory();
    for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--)
        folder[end - 1] = '\0';
    FREE_AUTO char *escaped = names_escape(folder);
    STRING_LIST_AUTO struct string_list files = {0};
    TRY(escaped ? paths_add_folder(&files, folder, is_plain_file) : fail_memory());
    if (selection_best_rank(selection, &files) < KNOWN && !selection->wants_raw)
        TRY(check_not_zarr(folder));
    bool is_model = false;
    if (may_be_checkpoint(selection, &files)) {
        const char *index = "";
        names_sort(files.at, files.count);
        TRY(find_index(&index, &files));
        if (*index)
            return add_index(selection, index);
        is_model = is_model_folder(&files);
        if (is_model)
            drop_other_frameworks(&files);
    }
    STRING_LIST_AUTO struct string_list chosen = {0};
    TRY(choose_members(&chosen, selection, folder, &files));
    enum rank best = selection_best_rank(selection, &files);
    TRY(choose_partitions(&chosen, selection, folder, escaped, best));
    if (!chosen.count && best == AUXILIARY)
        return fail_no_shards(folder, escaped);
    if (!chosen.count) {
        TRY(choose_by_rank(&chosen, selection, &files, true));
        TRY(names_check_sequences(chosen.at, chosen.count, escaped));
    }
    selection->is_model |= is_model && !names_differ_only_in_numbers(chosen.at, chosen.count);
    return add_shards(selection, &chosen);
}

/* For a glob that matches both files and folders, empties one of the two lists. The files are kept
 * only if they are of a known format and outrank the folders' contents. */
static rchan_status choose_files_or_folders(const struct selection *selection,
                                            struct string_list *files, struct string_list *folders,
                                            const char *pattern) {
    STRING_LIST_AUTO struct string_list inner = {0};
    enum rank rank = selection_best_rank(selection, files);
    for (size_t i = 0; rank == KNOWN && i < folders->count; i++)
        /* skip a folder that cannot be read */
        paths_add_folder(&inner, folders->at[i], is_plain_file);
    enum rank inner_rank = selection_best_rank(selection, &inner);
    if (inner_rank == KNOWN)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s matches both shards and folders of shards; end it with a '/' "
                               "for the folders, or with the files' suffix",
                               pattern);
    string_list_clear(rank >= KNOWN && rank > inner_rank ? folders : files);
    return RCHAN_OK;
}

/* Gives the last component of a path, with the slash that follows it if there is one. */
static const char *last_component(const char *path) {
    const char *slash = memrchr(path, '/', strlen(path) - 1);
    return slash ? slash + 1 : path;
}

/* A pattern that ends with a slash takes a hidden folder, such as Spark's _temporary, only if it
 * spells out how the name starts. */
static bool is_wanted_folder(const char *match, const char *pattern) {
    return !is_hidden(match) && !strstr(pattern, "**") &&
           (!strspn(last_component(match), "._") || strspn(last_component(pattern), "._"));
}

static enum named_as kind_of_glob(const char *pattern) {
    const char *last = basename(pattern);
    const char *rest = last + strspn(last, "*");
    if (!*rest)
        return NAMED_AS_CONTENTS;
    return rest > last && !strcmp(rest, path_suffix(last)) ? NAMED_AS_SUFFIX : NAMED_AS_PATTERN;
}

static rchan_status add_pattern(struct selection *selection, const char *pattern) {
    STRING_LIST_AUTO struct string_list matches = {0};
    STRING_LIST_AUTO struct string_list files = {0};
    STRING_LIST_AUTO struct string_list folders = {0};
    bool open_ended = strchr("*/", pattern[strlen(pattern) - 1]);
    TRY(pattern_match(&matches, pattern));
    for (size_t i = 0; i < matches.count; i++)
        if (is_plain_file(matches.at[i]))
            TRY(string_list_add(&files, matches.at[i]));
        else if (is_wanted_folder(matches.at[i], pattern))
            TRY(string_list_add(&folders, matches.at[i]));
    if (folders.count)
        TRY(choose_files_or_folders(selection, &files, &folders, pattern));
    if (!files.count && !folders.count)
        return rchan_fail_with(RCHAN_NOT_FOUND, "no shard matches the pattern %s", pattern);
    if (files.count == 1 && !folders.count && path_is_index(files.at[0]))
        return add_index(selection, files.at[0]);
    STRING_LIST_AUTO struct string_list chosen = {0};
    TRY(choose_by_rank(&chosen, selection, &files, open_ended));
    TRY(members_check(&chosen, selection, kind_of_glob(pattern)));
    TRY(add_shards(selection, &chosen));
    names_sort(folders.at, folders.count);
    for (size_t i = 0; i < folders.count; i++)
        TRY(add_folder(selection, folders.at[i]));
    return RCHAN_OK;
}

/* A path that exists is taken literally, even if it contains a glob's special characters. A file
 * that is named in this way is also appended to `listed`. */
static rchan_status add_source(struct selection *selection, struct string_list *listed,
                               const char *source) {
    struct stat info;
    TRY(check_not_url(source));
    if (strpbrk(source, "*?[{") && lstat(source, &info))
        return add_pattern(selection, source);
    if (path_is_folder(source))
        return add_folder(selection, source);
    if (path_is_index(source))
        return add_index(selection, source);
    TRY(string_list_add(listed, source));
    return string_list_add(&selection->shards, source);
}

/* Removes repeated paths. They arise when a shell expands `model*` to both an index and the files
 * that the index names. */
static void drop_repeats(struct string_list *files) {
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

/* Sorts the copies of the sources, if the selection's order allows. */
static rchan_status order_sources(struct selection *selection, struct string_list *copies,
                                  const char *const *sources) {
    if (selection->order != PATHS_KEPT)
        names_sort_globbed(copies->at, copies->count);
    size_t at = 0;
    while (at < copies->count && !strcmp(copies->at[at], sources[at]))
        at++;
    if (at == copies->count || selection->order != PATHS_SORTED_WITH_WARNING)
        return RCHAN_OK;
    rchan_fail("the list of files was reordered by the numbers in their names, so %s comes before "
               "%s; to keep the order of the list, give RCHAN_LIST_KEEP_ORDER",
               copies->at[at], sources[at]);
    return string_list_add(&selection->warnings, rchan_error());
}

/* Warns if the shards are in order of fractions that may be counters. */
static rchan_status warn_of_counters(struct selection *selection) {
    const struct string_list *shards = &selection->shards;
    if (shards->count < 2)
        return RCHAN_OK;
    size_t bytes = shards->count * sizeof *shards->at;
    FREE_AUTO char **sorted = malloc(bytes);
    if (!sorted)
        return fail_memory();
    memcpy(sorted, shards->at, bytes);
    const char *doubtful = names_sort(sorted, shards->count);
    if (!doubtful || memcmp(sorted, shards->at, bytes) != 0)
        return RCHAN_OK;
    rchan_fail("names such as %s were ordered as decimal fractions, by value; if the digits after "
               "the dot are a counter, that order is wrong, so list the files in the right one",
               doubtful);
    return string_list_add(&selection->warnings, rchan_error());
}

rchan_status discover(struct selection *selection, const char *const *sources, size_t count) {
    STRING_LIST_AUTO struct string_list given = {0};
    selection->sources = sources;
    selection->source_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!sources[i] || !*sources[i])
            return rchan_fail_with(RCHAN_INVALID, "a source's path is empty");
        TRY(string_list_add(&given, sources[i]));
    }
    bool may_be_globbed = count > 1 && selection->order != PATHS_KEPT &&
                          names_are_in_text_order(given.at, given.count);
    TRY(order_sources(selection, &given, sources));
    STRING_LIST_AUTO struct string_list listed = {0};
    for (size_t i = 0; i < given.count; i++)
        TRY(add_source(selection, &listed, given.at[i]));
    TRY(members_check(&listed, selection, may_be_globbed ? NAMED_AS_PATTERN : NAMED_AS_LIST));
    for (size_t i = 0; !selection->wants_raw && i < selection->shards.count; i++)
        TRY(check_not_in_zarr(selection->shards.at[i]));
    if (selection->indexes.count)
        drop_repeats(&selection->shards);
    if (selection->order != PATHS_KEPT || !listed.count)
        TRY(warn_of_counters(selection));
    return warn_of_others(selection);
}
