/* Asks each folder which files belong to it, and deals with the strays; see members.h. */
#include "loaders/source/members.h"

#include "loaders/base/support.h"
#include "loaders/source/listing.h"
#include "loaders/source/names.h"

#include <limits.h>
#include <unistd.h>

/* A reader that knows more comes first. A Delta table's files, for example, have Spark's names. */
static rchan_status (*const readers[])(struct listing *) = {delta_list, huggingface_list,
                                                            spark_list, sets_list};

rchan_status listing_set_authority(struct listing *listing, char *authority) {
    listing->authority = authority;
    return authority ? RCHAN_OK : fail_memory();
}

rchan_status listing_warn_of_error(const struct listing *listing) {
    return string_list_add(&listing->selection->warnings, rchan_error());
}

rchan_status listing_report_missing(const struct listing *listing, const char *path) {
    if (listing->named_as == NAMED_AS_FOLDER)
        return RCHAN_NOT_FOUND;
    if (listing->named_as > NAMED_AS_SUFFIX || listing->selection->has_missing_member ||
        strcmp(path_suffix(path), path_suffix(listing->files[0])) != 0)
        return RCHAN_OK;
    listing->selection->has_missing_member = true;
    rchan_fail("the source may be incomplete: %s", rchan_error());
    return listing_warn_of_error(listing);
}

/* Whether a file has the same path, but for the text from `start` up to `end`. */
static bool exists_without(const char *path, const char *start, const char *end) {
    char original[PATH_MAX];
    snprintf(original, sizeof original, "%.*s%s", (int)(start - path), path, end);
    return !access(original, F_OK);
}

static bool starts_as_copy(const char *path) {
    static const char *const marks[] = {"copy of", "copy", "backup", "bak", "old"};
    const char *name = basename(path);
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        if (strncasecmp(name, marks[i], strlen(marks[i])) != 0)
            continue;
        const char *end = name + strlen(marks[i]);
        if (strspn(end, " ._-") && exists_without(path, name, end + 1))
            return true;
    }
    return false;
}

bool listing_is_copy(const char *path, const char *tail) {
    static const char *const marks[] = {"(", " ", "copy", "bak", "backup", "old", "orig", "tmp"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        const char *mark = strcasestr(tail, marks[i]);
        if (!mark)
            continue;
        const char *rest = strchrnul(mark, '.');
        while (mark > tail && strchr(" ._-", mark[-1]))
            mark--;
        if (exists_without(path, mark, rest))
            return true;
    }
    return starts_as_copy(path);
}

static void listing_clear(struct listing *listing) {
    free(listing->authority);
    string_list_clear(&listing->members);
}
#define LISTING_AUTO __attribute__((cleanup(listing_clear)))

/* The strays of one or more folders. */
struct strays {
    struct string_list paths;
    char *authority; /* that of the first stray's folder */
    bool are_beside_members, are_in_several_folders;
};

static void strays_clear(struct strays *strays) {
    string_list_clear(&strays->paths);
    free(strays->authority);
}
#define STRAYS_AUTO __attribute__((cleanup(strays_clear)))

/* Makes a set of the paths, as the keys of a JSON object. */
static rchan_status set_of(json_t **out, const struct string_list *paths) {
    *out = json_object();
    for (size_t i = 0; i < paths->count; i++)
        if (json_object_set_new_nocheck(*out, paths->at[i], json_true()))
            return fail_memory();
    return RCHAN_OK;
}

/* Fills in the listing, and adds the folder's strays to `strays`. */
static rchan_status read_listing(struct listing *listing, struct strays *strays) {
    for (size_t i = 0; !listing->authority && i < sizeof readers / sizeof *readers; i++)
        TRY(readers[i](listing));
    if (!listing->authority)
        return RCHAN_OK;
    json_auto_t *members = NULL;
    TRY(set_of(&members, &listing->members));
    strays->are_beside_members |= listing->named_as == NAMED_AS_FOLDER && listing->members.count;
    size_t earlier = strays->paths.count;
    for (size_t i = 0; i < listing->count; i++)
        if (json_object_get(members, listing->files[i]))
            strays->are_beside_members = true;
        else
            TRY(string_list_add(&strays->paths, listing->files[i]));
    strays->are_in_several_folders |= earlier && strays->paths.count > earlier;
    if (!strays->paths.count || earlier)
        return RCHAN_OK;
    strays->authority = strdup(listing->authority);
    return strays->authority ? RCHAN_OK : fail_memory();
}

static bool are_passed_over(const struct strays *strays, enum named_as named_as) {
    return strays->are_beside_members && named_as <= NAMED_AS_CONTENTS;
}

/* There is no warning for a user who has picked out only strays. */
static rchan_status warn(struct selection *selection, const struct strays *strays,
                         enum named_as named_as) {
    if (!strays->paths.count || (!strays->are_beside_members && named_as > NAMED_AS_CONTENTS))
        return RCHAN_OK;
    bool is_one = strays->paths.count == 1;
    rchan_fail("%s not part of %s%s, %s %s %s:", is_one ? "this file is" : "these files are",
               strays->authority, strays->are_in_several_folders ? " or the like" : "",
               are_passed_over(strays, named_as) ? "so" : "but", is_one ? "it was" : "they were",
               are_passed_over(strays, named_as) ? "passed over" : "taken all the same");
    names_append_to_error(&strays->paths);
    return string_list_add(&selection->warnings, rchan_error());
}

rchan_status members_of_folder(struct string_list *members, struct selection *selection,
                               const char *folder, const struct string_list *files) {
    FREE_AUTO char *start = string_format("%s/", folder);
    LISTING_AUTO struct listing listing = {selection, NAMED_AS_FOLDER, start, files->at,
                                           files->count};
    STRAYS_AUTO struct strays strays = {0};
    TRY(start ? read_listing(&listing, &strays) : fail_memory());
    for (size_t i = 0; i < listing.members.count; i++)
        TRY(string_list_add(members, listing.members.at[i]));
    return warn(selection, &strays, NAMED_AS_FOLDER);
}

static size_t folder_length(const char *path) { return basename(path) - path; }

static int compare_folders(const char *a, const char *b) {
    int order = memcmp(a, b, MIN(folder_length(a), folder_length(b)));
    return order ? order : (int)folder_length(a) - (int)folder_length(b);
}

static int by_folder(const void *left, const void *right) {
    const char *a = *(char *const *)left;
    const char *b = *(char *const *)right;
    int order = compare_folders(a, b);
    return order ? order : names_compare(a, b);
}

static rchan_status find_strays(struct strays *strays, const struct string_list *files,
                                struct selection *selection, enum named_as named_as) {
    FREE_AUTO char **sorted = calloc(files->count, sizeof *sorted);
    if (!sorted)
        return fail_memory();
    memcpy(sorted, files->at, files->count * sizeof *sorted);
    qsort(sorted, files->count, sizeof *sorted, by_folder);
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!count || strcmp(sorted[count - 1], sorted[i]) != 0)
            sorted[count++] = sorted[i];
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && !compare_folders(sorted[first], sorted[end]))
            end++;
        FREE_AUTO char *folder = strndup(sorted[first], folder_length(sorted[first]));
        LISTING_AUTO struct listing listing = {selection, named_as, folder, sorted + first,
                                               end - first};
        TRY(folder ? read_listing(&listing, strays) : fail_memory());
    }
    return RCHAN_OK;
}

rchan_status members_check(struct string_list *files, struct selection *selection,
                           enum named_as named_as) {
    STRAYS_AUTO struct strays strays = {0};
    if (files->count)
        TRY(find_strays(&strays, files, selection, named_as));
    TRY(warn(selection, &strays, named_as));
    if (!are_passed_over(&strays, named_as))
        return RCHAN_OK;
    json_auto_t *passed_over = NULL;
    TRY(set_of(&passed_over, &strays.paths));
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (json_object_get(passed_over, files->at[i]))
            free(files->at[i]);
        else
            files->at[kept++] = files->at[i];
    files->count = kept;
    return RCHAN_OK;
}
