/* Reads the listing of a folder that Hugging Face's datasets library saved; see listing.h. A
 * Dataset has a state.json, whose _data_files are its shards, in order. The library later writes
 * the results of map and shuffle beside them, as cache-*.arrow. A DatasetDict has a
 * dataset_dict.json, which names a subfolder for each split. */
#include "loaders/base/support.h"
#include "loaders/source/listing.h"
#include "loaders/source/metadata.h"
#include "loaders/source/names.h"

static rchan_status refuse_splits(const char *folder) {
    FREE_AUTO char *path = string_format("%sdataset_dict.json", folder);
    json_auto_t *dictionary = NULL;
    TRY(path ? metadata_parse(&dictionary, path) : fail_memory());
    const json_t *splits = json_object_get(dictionary, "splits");
    STRING_LIST_AUTO struct string_list folders = {0};
    for (size_t i = 0; json_is_string(json_array_get(splits, i)); i++)
        TRY(metadata_add_named(&folders, path, json_string_value(json_array_get(splits, i))));
    if (!folders.count)
        return RCHAN_OK;
    rchan_fail(
        "%s is a Hugging Face DatasetDict; give the folder of each split that you want, from",
        folder);
    names_append_to_error(&folders);
    return RCHAN_NOT_FOUND;
}

/* Other programs write files named state.json too. So a file that cannot be parsed is an error only
 * if it is plainly a dataset's. Otherwise `*out` stays NULL. */
static rchan_status read_state(json_t **out, const char *folder, const char *path) {
    rchan_status status = metadata_parse(out, path);
    if (!status || status == RCHAN_NO_MEMORY || folder_has(folder, "dataset_info.json"))
        return status;
    FREE_AUTO char *text = NULL;
    size_t size = 0;
    return !metadata_read(&text, &size, path) && strstr(text, "\"_data_files\"") ? status
                                                                                 : RCHAN_OK;
}

static const char *name_at(const json_t *files, size_t index) {
    return json_string_value(json_object_get(json_array_get(files, index), "filename"));
}

static rchan_status add_members(struct listing *listing, const json_t *files, const char *path) {
    if (!json_array_size(files))
        return rchan_fail_with(RCHAN_NOT_FOUND, "%s names no file in its _data_files", path);
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = name_at(files, i);
        if (!name || !*name)
            return rchan_fail_with(RCHAN_IO, "%s gives no filename in entry %zu of its _data_files",
                                   path, i + 1);
        rchan_status status = metadata_add_named(&listing->members, path, name);
        TRY(status == RCHAN_NOT_FOUND ? listing_report_missing(listing, name) : status);
    }
    return listing_set_authority(listing, string_format("the dataset that %s describes", path));
}

rchan_status huggingface_list(struct listing *listing) {
    bool is_folder = listing->named_as == NAMED_AS_FOLDER;
    if (is_folder && !listing->count && folder_has(listing->folder, "dataset_dict.json"))
        return refuse_splits(listing->folder);
    if (!folder_has(listing->folder, "state.json"))
        return RCHAN_OK;
    FREE_AUTO char *path = string_format("%sstate.json", listing->folder);
    json_auto_t *state = NULL;
    rchan_status status = path ? read_state(&state, listing->folder, path) : fail_memory();
    if (status && (is_folder || status == RCHAN_NO_MEMORY))
        return status;
    const json_t *files = json_object_get(state, "_data_files");
    const struct format *wanted = listing->selection->wanted;
    const char *first = name_at(files, 0);
    if (!files || (!first && !is_folder) || (wanted && first && wanted != format_by_suffix(first)))
        return RCHAN_OK;
    if (is_folder && json_array_size(json_object_get(state, "_indices_data_files")))
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "%s chooses the dataset's rows by an index, which rchan does not "
                               "apply; call flatten_indices() and save the dataset again",
                               path);
    return add_members(listing, files, path);
}
