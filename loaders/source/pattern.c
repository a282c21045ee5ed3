#include "loaders/source/pattern.h"

#include "loaders/base/support.h"
#include "loaders/formats/formats.h"
#include "loaders/source/names.h"

#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <search.h>
#include <sys/stat.h>

/* An unreadable folder must not pass for one with no shards. */
static int is_fatal(const char *path, int error) {
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

static rchan_status match_plain(struct texts *out, const char *pattern) {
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

static rchan_status match_in(struct texts *out, const char *folder, const char *rest) {
    FREE_AUTO char *escaped = names_escape(folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    FREE_AUTO char *pattern = escaped ? string_format("%s%s%s", escaped, slash, rest) : NULL;
    return pattern ? pattern_match(out, pattern) : fail_allocation();
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

/* Links are followed, so one folder can be come to in several ways. `seen` is a search tree. */
static rchan_status visit(struct texts *out, void **seen, FTS *tree, FTSENT *folder,
                          const char *rest) {
    char *identity = string_format("%ju:%ju", (uintmax_t)folder->fts_statp->st_dev,
                                   (uintmax_t)folder->fts_statp->st_ino);
    char **kept = identity ? tsearch(identity, seen, by_text) : NULL;
    if (kept && *kept == identity)
        return match_in(out, folder->fts_path, rest);
    free(identity);
    fts_set(tree, folder, FTS_SKIP);
    return kept ? RCHAN_OK : fail_allocation();
}

/* A link waits its turn among the roots, so that a folder is known by its own name if it can be.
 * One that leads nowhere, and is not named as a file is, may be a folder of lost shards. */
static rchan_status follow_later(struct texts *roots, const char *link) {
    struct stat facts;
    if (!stat(link, &facts))
        return S_ISDIR(facts.st_mode) ? string_list_add(roots, link) : RCHAN_OK;
    return *path_suffix(link) ? RCHAN_OK : fail_file(link, "follow this link");
}

static rchan_status match_below(struct texts *out, void **seen, struct texts *roots, char *root,
                                const char *rest) {
    FTS *tree =
        fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree)
        return fail_file(root, "list it");
    rchan_status status = RCHAN_OK;
    for (FTSENT *entry = NULL; !status && (entry = fts_read(tree));) {
        errno = entry->fts_errno;
        if (entry->fts_level && strspn(entry->fts_name, "._"))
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

/* At the start of a name. */
static const char *find_stars(const char *pattern) {
    const char *inner = strstr(pattern, "/**");
    return !strncmp(pattern, "**", 2) ? pattern : inner ? inner + 1 : NULL;
}

rchan_status pattern_match(struct texts *out, const char *pattern) {
    const char *stars = find_stars(pattern);
    if (!stars)
        return match_plain(out, pattern);
    const char *after = stars + strspn(stars, "*");
    const char *rest = *after != '/' ? after - 1 : after[1] ? after + 1 : "*";
    FREE_AUTO char *start = stars == pattern ? strdup("./") : strndup(pattern, stars - pattern);
    STRING_LIST_AUTO struct texts roots = {0};
    rchan_status status = start ? match_plain(&roots, start) : fail_allocation();
    void *seen = NULL;
    names_sort(roots.at, roots.count);
    for (size_t i = 0; !status && i < roots.count; i++)
        status = match_below(out, &seen, &roots, roots.at[i], rest);
    tdestroy(seen, free);
    return status;
}
