/* Reads the listing of a folder that Spark or Hadoop wrote; see listing.h.
 *
 * A job writes files named like part-00002-JOB-c000.snappy.parquet, and then _SUCCESS at the top of
 * its output. It writes no file for an empty partition, so a gap in the numbers means nothing. A
 * lost file shows only by the checksum that it leaves behind, .NAME.crc. A job in append mode adds
 * files with the same numbers, and leaves no record that it did so.
 *
 * Databricks does keep a record. There JOB starts with tid-ID, and a job writes _started_ID and
 * then _committed_ID, which lists the files that it added and removed. */
#include "loaders/base/support.h"
#include "loaders/source/listing.h"
#include "loaders/source/metadata.h"
#include "loaders/source/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#define DIGITS "0123456789"

enum { MIN_PART_DIGITS = 5, MAX_PART_DIGITS = 7, MIN_JOB_LENGTH = 4 };

/* Returns what follows the number in a name such as part-00002 or part-r-00002, or NULL if the name
 * is not a part's. */
static const char *after_number(const char *name) {
    if (strncmp(name, "part-", 5) != 0 || strstr(name, "-of-"))
        return NULL;
    const char *number = name + (fnmatch("part-[mr]-*", name, 0) ? 5 : 7);
    size_t digits = strspn(number, DIGITS);
    bool is_part =
        digits >= MIN_PART_DIGITS && digits <= MAX_PART_DIGITS && !isalnum((uint8_t)number[digits]);
    return is_part ? number + digits : NULL;
}

/* Gives the length of the hyphen and the job's id that follow a part's number, or 0. The id ends
 * before the counter of the task's files, as in -c000, or before a dot or a bucket's underscore. */
static size_t job_length(const char *text) {
    size_t length = *text == '-' ? strspn(text, DIGITS "abcdef-") : 0;
    if (length > 5 && !fnmatch("-c[0-9][0-9][0-9]*", text + length - 5, 0))
        length -= 5;
    return length > MIN_JOB_LENGTH && strspn(text + 1, DIGITS) + 1 < length ? length : 0;
}

static bool are_of_two_jobs(const char *a, const char *b) {
    const char *a_job = after_number(basename(a));
    const char *b_job = after_number(basename(b));
    return a_job - a == b_job - b && !strncmp(a, b, a_job - a) && job_length(a_job) &&
           job_length(b_job) &&
           strncmp(a_job, b_job, MAX(job_length(a_job), job_length(b_job))) != 0;
}

/* A streaming job never finishes, and has _spark_metadata instead of _SUCCESS. */
static bool has_marker(const char *folder) {
    return folder_has(folder, "_SUCCESS") || folder_has(folder, "_spark_metadata");
}

/* Looks for _SUCCESS in the folder, and above it for as long as it is a partition, as year=2024
 * is. */
static bool has_success(const char *folder) {
    if (has_marker(folder))
        return true;
    FREE_AUTO char *path = realpath(*folder ? folder : ".", NULL);
    while (path && strchr(basename(path), '=')) {
        *basename(path) = '\0';
        if (has_marker(path))
            return true;
        path[strlen(path) - 1] = '\0';
    }
    return false;
}

/* Two jobs that wrote the same part are an append, or two runs that were copied into one folder.
 * With _SUCCESS that is a warning, since Spark would read both. Without it, nothing says that the
 * later job finished. A pattern loads them, and is quiet if there is a _SUCCESS. */
static rchan_status check_jobs(const struct listing *listing, const struct string_list *parts,
                               bool is_finished) {
    bool is_chosen = listing->named_as > NAMED_AS_CONTENTS;
    size_t at = 1;
    while (at < parts->count && !are_of_two_jobs(parts->at[at - 1], parts->at[at]))
        at++;
    if (at >= parts->count || (is_finished && is_chosen) || listing->selection->has_two_jobs)
        return RCHAN_OK;
    const char *one = parts->at[at - 1];
    const char *other = parts->at[at];
    if (!is_finished && !is_chosen)
        return rchan_fail_with(RCHAN_INVALID,
                               "%s and %s are the same part from two Spark jobs, and there is no "
                               "_SUCCESS to say that both belong; give a pattern with one job's id "
                               "or, if one job appended to the other, a pattern that ends in '*%s'",
                               one, other, *path_suffix(one) ? path_suffix(one) : "part-*");
    listing->selection->has_two_jobs = true;
    rchan_fail("%s and %s are from two Spark jobs, which were joined as if one had appended to the "
               "other; if it was meant to replace the other, give a pattern with its id",
               one, other);
    return listing_warn_of_error(listing);
}

static bool is_checksum(const char *path) { return !fnmatch(".part-*.crc", basename(path), 0); }

static bool is_commit(const char *path) { return !fnmatch("_committed_*", basename(path), 0); }

static rchan_status list_folder(struct string_list *paths, const char *folder,
                                bool (*wanted)(const char *path)) {
    FREE_AUTO char *bare = *folder ? strndup(folder, MAX(strlen(folder) - 1, 1)) : strdup(".");
    TRY(bare ? paths_add_folder(paths, bare, wanted) : fail_memory());
    names_sort(paths->at, paths->count);
    return RCHAN_OK;
}

static rchan_status check_checksums(const struct listing *listing, const char *part) {
    const char *folder = listing->folder;
    STRING_LIST_AUTO struct string_list checksums = {0};
    TRY(list_folder(&checksums, folder, is_checksum));
    for (size_t i = 0; i < checksums.count; i++) {
        const char *checksum = basename(checksums.at[i]);
        FREE_AUTO char *name = strndup(checksum + 1, strlen(checksum) - strlen("..crc"));
        FREE_AUTO char *escaped = names_escape(folder);
        if (!name || !escaped)
            return fail_memory();
        if (strcmp(path_suffix(name), path_suffix(part)) != 0 || folder_has(folder, name))
            continue;
        rchan_fail("%s%s is missing, though Spark wrote its checksum", folder, name);
        if (listing->named_as == NAMED_AS_FOLDER)
            rchan_fail("%s; to load the parts that are there, give the pattern '%spart-*'",
                       rchan_error(), escaped);
        return listing_report_missing(listing, name);
    }
    return RCHAN_OK;
}

/* Sets the key in `states` of each name in the list to `state`, unless that name was removed. */
static rchan_status set_states(json_t *states, const json_t *names, json_t *state) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && !json_is_false(json_object_get(states, name)) &&
            json_object_set(states, name, state))
            return fail_memory();
    }
    return RCHAN_OK;
}

/* Maps each file that a commit names to true if it belongs, and to false if it was removed. */
static rchan_status read_commits(json_t *states, const struct listing *listing) {
    STRING_LIST_AUTO struct string_list commits = {0};
    TRY(list_folder(&commits, listing->folder, is_commit));
    for (size_t i = 0; i < commits.count; i++) {
        json_auto_t *commit = NULL;
        TRY(metadata_parse(&commit, commits.at[i]));
        TRY(set_states(states, json_object_get(commit, "added"), json_true()));
        TRY(set_states(states, json_object_get(commit, "removed"), json_false()));
    }
    if (listing->named_as > NAMED_AS_SUFFIX)
        return RCHAN_OK;
    const char *name = NULL;
    json_t *state = NULL;
    json_object_foreach(states, name, state) {
        if (!json_is_true(state) || folder_has(listing->folder, name))
            continue;
        rchan_fail("%s%s is missing, but a _committed file beside it names it", listing->folder,
                   name);
        return listing_report_missing(listing, name);
    }
    return RCHAN_OK;
}

/* A part that no commit names belongs, unless its job started on Databricks and so did not commit.
 * The markers of old jobs may have been cleaned up. */
static bool belongs(const json_t *states, const char *folder, const char *part) {
    const json_t *state = json_object_get(states, basename(part));
    const char *job = after_number(basename(part));
    if (state || strncmp(job, "-tid-", 5) != 0)
        return !json_is_false(state);
    char marker[NAME_MAX + 1];
    snprintf(marker, sizeof marker, "_started_%.*s", (int)strspn(job + 5, DIGITS), job + 5);
    return !folder_has(folder, marker);
}

rchan_status spark_list(struct listing *listing) {
    STRING_LIST_AUTO struct string_list parts = {0};
    bool is_databricks = false;
    for (size_t i = 0; i < listing->count; i++) {
        const char *job = after_number(basename(listing->files[i]));
        if (job && !listing_is_copy(listing->files[i], job))
            TRY(string_list_add(&parts, listing->files[i]));
        is_databricks = is_databricks || (job && !strncmp(job, "-tid-", 5));
    }
    if (!parts.count)
        return RCHAN_OK;
    json_auto_t *states = json_object();
    if (is_databricks)
        TRY(read_commits(states, listing));
    bool is_finished = json_object_size(states) || has_success(listing->folder);
    TRY(check_jobs(listing, &parts, is_finished));
    if (!is_finished)
        return RCHAN_OK;
    if (listing->named_as <= NAMED_AS_SUFFIX && !json_object_size(states))
        TRY(check_checksums(listing, parts.at[0]));
    for (size_t i = 0; i < parts.count; i++)
        if (belongs(states, listing->folder, parts.at[i]))
            TRY(string_list_add(&listing->members, parts.at[i]));
    return listing_set_authority(listing, string_format("what Spark committed in %s",
                                                        *listing->folder ? listing->folder : "./"));
}
