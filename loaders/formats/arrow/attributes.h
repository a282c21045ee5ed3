/* Reads what an Arrow schema says about the numbers in its columns: their units, the shape of a
 * tensor, and the class labels that Hugging Face records. */
#pragma once

#include "loaders/formats/attribute.h"

#include <arrow/type.h>
#include <jansson.h>

class Attributes {
  public:
    explicit Attributes(const arrow::Schema &schema);

    /* `is_flat` says that the column is loaded without a tensor's shape and permutation. */
    rchan_status list(const arrow::Field &field, bool is_flat, const attribute_taker &taker) const;

  private:
    std::shared_ptr<json_t> hugging_face;
};
