#include "loaders/source/choice.h"

#include "loaders/base/support.h"
#include "loaders/source/names.h"

#include <sys/stat.h>

void choice_clear(struct choice *choice) {
    string_list_clear(&choice->shards);
    string_list_clear(&choice->others);
    string_list_clear(&choice->indexes);
    string_list_clear(&choice->indexed_tensors);
}

static bool is_note(const char *path) {
    return is_among(path_suffix(path),
                    ".json .md .txt .yaml .yml .toml .xml .html .log .crc .py .sh .md5 .sha256") ||
           is_among(basename(path), "README LICENSE Makefile MD5SUMS SHA256SUMS");
}

static enum rank rank_of(const char *path, const struct choice *choice) {
    const struct format *format = format_by_suffix(path);
    if (!format)
        return is_note(path) ? NOTE : UNKNOWN;
    if (choice->wanted)
        return format == choice->wanted ? WANTED : UNWANTED;
    if (format->table == &npy_format)
        return choice->wants_names ? RAW : NPY;
    return format->table == &raw_format ? RAW : KNOWN;
}

enum rank selection_best_rank(const struct choice *choice, const struct texts *files) {
    enum rank best = NOTE;
    for (size_t i = 0; i < files->count; i++)
        best = MAX(best, rank_of(files->at[i], choice));
    return best;
}

static bool is_numbered(const char *path) { return strspn(path_suffix(path), ".0123456789") > 1; }

/* What follows the star in a pattern for files of its kind. */
static const char *ending_of(const char *path) {
    return is_numbered(path) ? ".[0-9]*" : path_suffix(path);
}

static bool are_alike(const char *a, const char *b) {
    const struct format *format = format_by_suffix(a);
    if (format && format->table != &raw_format)
        return format == format_by_suffix(b);
    return !strcasecmp(ending_of(a), ending_of(b));
}

rchan_status choice_add(struct choice *choice, struct texts *files, bool alike) {
    enum rank best = selection_best_rank(choice, files);
    names_sort(files->at, files->count);
    rchan_status status = RCHAN_OK;
    const char *last = NULL;
    for (size_t i = 0; !status && i < files->count; i++) {
        const char *path = files->at[i];
        enum rank rank = rank_of(path, choice);
        if (i && !strcmp(files->at[i - 1], path))
            continue;
        if (rank == best && alike && last && !are_alike(last, path))
            return rchan_fail_with(RCHAN_INVALID,
                                   "%s and %s are of different kinds; choose one with a pattern "
                                   "that ends in '*%s'",
                                   last, path, ending_of(*path_suffix(path) ? path : last));
        if (rank == best)
            status = string_list_add(&choice->shards, last = path);
        else if (rank != NOTE && !choice->wanted)
            status = string_list_add(&choice->others, path);
    }
    return status;
}

static uint64_t weigh(const struct texts *files, const char **largest) {
    uint64_t bytes = 0;
    off_t most = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct stat facts;
        off_t size = stat(files->at[i], &facts) ? 0 : facts.st_size;
        bytes += size;
        if (!i || size > most) {
            *largest = files->at[i];
            most = size;
        }
    }
    return bytes;
}

char *choice_warning(const struct choice *choice) {
    const char *other = NULL;
    const char *shard = NULL;
    if (!choice->others.count || weigh(&choice->others, &other) <= weigh(&choice->shards, &shard))
        return NULL;
    return string_format("files such as %s were taken, and more bytes were passed over in files "
                         "such as %s; choose with --format or a pattern",
                         shard, other);
}
