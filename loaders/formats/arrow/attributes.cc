/* Reads what an Arrow schema says about the numbers in its columns; see attributes.h. */
#include "loaders/formats/arrow/attributes.h"

#include "common/try.h"
#include "loaders/formats/arrow/fields.h"

namespace {

/* Gives one column's attributes to the taker. An empty value counts as no attribute. */
struct ColumnTaker {
    const attribute_taker &taker;
    const arrow::Field &field;

    rchan_status take(const char *name, const std::string &value, bool is_unapplied = false) const {
        attribute taken = {name, value.c_str(), field.name().c_str(), is_unapplied};
        return value.empty() ? RCHAN_OK : taker.take(&taken, taker.context);
    }
};

/* Writes a JSON list of integers or strings as "[2, 3]". Anything else gives "". */
std::string list_text(const json_t *list) {
    std::string text;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        text += i ? ", " : "[";
        text += json_is_string(item) ? json_string_value(item)
                                     : std::to_string(json_integer_value(item));
    }
    return text.empty() ? text : text + "]";
}

bool is_identity(const json_t *permutation) {
    for (size_t i = 0; i < json_array_size(permutation); i++)
        if (json_integer_value(json_array_get(permutation, i)) != static_cast<json_int_t>(i))
            return false;
    return true;
}

/* A tensor with one axis means the same as a plain list. */
rchan_status list_tensor(const ColumnTaker &column, const std::string &parameters, bool is_flat) {
    json_auto_t *tensor = json_loads(parameters.c_str(), 0, nullptr);
    const json_t *shape = json_object_get(tensor, "shape");
    const json_t *permutation = json_object_get(tensor, "permutation");
    if (json_array_size(shape) < 2)
        return RCHAN_OK;
    if (is_flat)
        TRY(column.take("tensor shape", list_text(shape)));
    TRY(column.take("tensor dim_names", list_text(json_object_get(tensor, "dim_names"))));
    return !is_flat || is_identity(permutation)
               ? RCHAN_OK
               : column.take("tensor permutation", list_text(permutation), /*is_unapplied=*/true);
}

rchan_status list_extension(const ColumnTaker &column, bool is_flat) {
    auto [name, parameters] = extension_of(column.field);
    if (name == "arrow.fixed_shape_tensor")
        return list_tensor(column, parameters, is_flat);
    return column.take("extension type", parameters.empty() ? name : name + " " + parameters);
}

/* Returns the names of a Hugging Face ClassLabel, or of the ClassLabel in a list feature. A list is
 * written either as a JSON list of one feature, or as an object with the key "feature". */
const json_t *class_labels(const json_t *feature) {
    if (const json_t *item = json_array_get(feature, 0))
        return class_labels(item);
    if (const json_t *item = json_object_get(feature, "feature"))
        return class_labels(item);
    return json_object_get(feature, "names");
}

} // namespace

Attributes::Attributes(const arrow::Schema &schema)
    : hugging_face(
          json_loads(metadata_value(schema.metadata().get(), "huggingface").c_str(), 0, nullptr),
          json_decref) {}

rchan_status Attributes::list(const arrow::Field &field, bool is_flat,
                              const attribute_taker &taker) const {
    const json_t *features =
        json_object_get(json_object_get(hugging_face.get(), "info"), "features");
    const json_t *feature = json_object_get(features, field.name().c_str());
    ColumnTaker column = {taker, field};
    for (const char *key : {"scale_factor", "add_offset", "units", "unit"})
        TRY(column.take(key, metadata_value(field.metadata().get(), key)));
    TRY(list_extension(column, is_flat));
    return column.take("class labels", list_text(class_labels(feature)));
}
