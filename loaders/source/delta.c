/* Reads the listing of a folder in a Delta table; see listing.h. rchan does not read a table as
 * Delta does. It loads the table's Parquet files, which is right only if all their rows still
 * count. So a file that the log has removed, or has deleted rows from, is refused, unless the user
 * picked it out, as for an earlier version of the table. A table loads again once VACUUM has
 * deleted such files. */
#include "loaders/base/support.h"
#include "loaders/source/hive.h"
#include "loaders/source/listing.h"
#include "loaders/source/metadata.h"
#include "loaders/source/names.h"

static bool is_parquet(const struct format *format) {
    return format && !strcmp(format->table->name, "parquet");
}

static bool has_parquet(const struct listing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        if (is_parquet(format_by_suffix(listing->files[i])))
            return true;
    return false;
}

/* Gives the nearest folder with a log, from `real` upwards, or leaves `*root` NULL. A partition can
 * lie at any depth. The search ends at a folder such as _change_data, which holds none of the
 * table's rows. */
static rchan_status find_root(char **root, const char *real, bool may_be_above) {
    FREE_AUTO char *path = strdup(real);
    if (!path)
        return fail_memory();
    while (!folder_has(path, "_delta_log/")) {
        path[strlen(path) - 1] = '\0';
        char *name = basename(path);
        if (!may_be_above || !*name || (*name == '_' && !strchr(name, '=')))
            return RCHAN_OK;
        *name = '\0';
    }
    *root = path;
    path = NULL;
    return RCHAN_OK;
}

static rchan_status refuse(const struct delta_log *log, enum delta_state state, const char *folder,
                           const char *name) {
    if (state == DELTA_ROWS_DELETED)
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "%s is a Delta table whose log deletes rows from %s%s with a "
                               "deletion vector, which rchan does not apply; read it with a Delta "
                               "library, and save it as plain Parquet",
                               log->root, folder, name);
    return rchan_fail_with(RCHAN_UNSUPPORTED,
                           "%s is a Delta table whose log %s %s%s; give only its current files, as "
                           "DeltaTable(path).file_uris() lists them, or VACUUM it first",
                           log->root, state == DELTA_REMOVED ? "removes" : "no longer has", folder,
                           name);
}

/* Refuses a file that is not wholly part of the table, or warns if the user picked it out. */
static rchan_status check_old_file(const struct listing *listing, enum delta_state state,
                                   const char *path) {
    struct selection *selection = listing->selection;
    if (listing->named_as != NAMED_AS_LIST)
        return refuse(&selection->delta_log, state, listing->folder, basename(path));
    if (selection->has_removed_file)
        return RCHAN_OK;
    selection->has_removed_file = true;
    rchan_fail("%s was taken as it is, though the log of the Delta table %s has %s", path,
               selection->delta_log.root,
               state == DELTA_ROWS_DELETED ? "deleted rows from it" : "removed it");
    return listing_warn_of_error(listing);
}

static rchan_status report_missing(const struct listing *listing, const char *folder,
                                   const char *name) {
    rchan_fail("%s%s is missing, but the log of the Delta table %s names it", folder, name,
               listing->selection->delta_log.root);
    return listing_report_missing(listing, name);
}

/* Looks for every file of the table, since a glob cannot show that a whole partition is gone. */
static rchan_status check_present(const struct listing *listing) {
    struct delta_log *log = &listing->selection->delta_log;
    const char *folder = NULL;
    json_t *files = NULL;
    log->is_checked = true;
    json_object_foreach(log->folders, folder, files) {
        FREE_AUTO char *path = string_format("%s%s", log->root, folder);
        if (!path)
            return fail_memory();
        const char *name = NULL;
        json_t *state = NULL;
        json_object_foreach(files, name, state) {
            if (json_integer_value(state) != DELTA_REMOVED && !folder_has(path, name))
                return report_missing(listing, folder, name);
        }
    }
    return RCHAN_OK;
}

/* Checks all that the log has in or below a folder that was named as the source. `place` is that
 * folder's path below the root. */
static rchan_status check_whole(const struct listing *listing, const char *place) {
    const struct delta_log *log = &listing->selection->delta_log;
    bool takes_partitions = !has_parquet(listing); /* see choose_partitions in discover.c */
    const char *elsewhere = NULL;
    const char *folder = NULL;
    json_t *files = NULL;
    json_object_foreach(log->folders, folder, files) {
        if (strncmp(folder, place, strlen(place)) != 0)
            continue;
        const char *below = folder + strlen(place);
        FREE_AUTO char *path = string_format("%s%s", listing->folder, below);
        if (!path)
            return fail_memory();
        const char *name = NULL;
        json_t *value = NULL;
        json_object_foreach(files, name, value) {
            enum delta_state state = json_integer_value(value);
            bool exists = folder_has(path, name);
            if (state != DELTA_LIVE && exists)
                return refuse(log, state, path, name);
            if (state != DELTA_REMOVED && !exists)
                return report_missing(listing, folder, name);
            if (exists && *below && !(takes_partitions && hive_has_only_keys(below)))
                elsewhere = folder;
        }
    }
    if (!elsewhere)
        return RCHAN_OK;
    FREE_AUTO char *escaped = names_escape(listing->folder);
    if (!escaped)
        return fail_memory();
    return rchan_fail_with(RCHAN_NOT_FOUND,
                           "%s is a Delta table with files in subfolders, such as %s; give the "
                           "pattern '%s**'",
                           log->root, elsewhere, escaped);
}

/* `states` is what the log says about the files of the listing's folder. */
static rchan_status add_members(struct listing *listing, const json_t *states) {
    bool has_lost_history = listing->selection->delta_log.has_lost_history;
    for (size_t i = 0; i < listing->count; i++) {
        const char *path = listing->files[i];
        enum delta_state state = json_integer_value(json_object_get(states, basename(path)));
        if (!state && !(has_lost_history && is_parquet(format_by_suffix(path))))
            continue;
        if (state != DELTA_LIVE)
            TRY(check_old_file(listing, state, path));
        TRY(string_list_add(&listing->members, path));
    }
    return RCHAN_OK;
}

rchan_status delta_list(struct listing *listing) {
    struct delta_log *log = &listing->selection->delta_log;
    const struct format *wanted = listing->selection->wanted;
    bool is_folder = listing->named_as == NAMED_AS_FOLDER;
    bool any_parquet = has_parquet(listing);
    if ((wanted && !is_parquet(wanted)) || (!is_folder && !any_parquet))
        return RCHAN_OK;
    FREE_AUTO char *bare = realpath(*listing->folder ? listing->folder : ".", NULL);
    if (!bare)
        return RCHAN_OK; /* opening the files will say what is wrong */
    FREE_AUTO char *real = string_format("%s%s", bare, bare[1] ? "/" : "");
    FREE_AUTO char *root = NULL;
    TRY(real ? find_root(&root, real, any_parquet) : fail_memory());
    if (root)
        TRY(delta_log_read(log, root));
    if (!root || !log->folders)
        return RCHAN_OK;
    const char *place = real + strlen(root);
    if (is_folder)
        TRY(check_whole(listing, place));
    else if (listing->named_as <= NAMED_AS_SUFFIX && !log->is_checked)
        TRY(check_present(listing));
    TRY(add_members(listing, json_object_get(log->folders, place)));
    return listing_set_authority(listing, string_format("the Delta table %s", root));
}
