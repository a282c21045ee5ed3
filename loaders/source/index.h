/* The index of a sharded checkpoint, as Hugging Face's libraries write it: a JSON file whose
 * "weight_map" gives, for each tensor's name, the file beside the index that holds it. */
#pragma once

#include "loaders/base/string_list.h"

/* Whether it is named *.safetensors.index*.json. */
bool path_is_index(const char *path);

/* Not that of a variant of the weights, such as model.safetensors.index.fp16.json. */
bool path_is_main_index(const char *path);

/* Adds the paths of the checkpoint's files, in order, and the names of its tensors.
 * RCHAN_NOT_FOUND if one of the files is missing, RCHAN_IO if the index is damaged. */
rchan_status index_read(const char *path, struct texts *files, struct texts *tensors);
