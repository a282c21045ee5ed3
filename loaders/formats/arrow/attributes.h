/* Reads what an Arrow schema says about the numbers in its columns: their units, the shape of a
 * tensor, and the class labels that Hugging Face records. */
#pragma once

#include "loaders/formats/attribute.h"

#include <arrow/type.h>

rchan_status fields_list_attributes(const arrow::Schema &schema, const std::vector<int> &fields,
                                    const attribute_taker &taker);
