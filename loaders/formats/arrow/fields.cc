/* Says what the types of an Arrow schema mean as arrays; see fields.h. */
#include "loaders/formats/arrow/fields.h"

#include "loaders/formats/arrow/errors.h"

#include <rchan/array.h>

#include <algorithm>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <jansson.h>

using arrow::Type;

const arrow::DataType &storage_of(const arrow::DataType &type) {
    return type.id() == Type::EXTENSION
               ? storage_of(*static_cast<const arrow::ExtensionType &>(type).storage_type())
               : type;
}

static const arrow::DataType &decoded_type(const arrow::DataType &type) {
    const arrow::DataType &stored = storage_of(type);
    return stored.id() == Type::DICTIONARY
               ? decoded_type(*static_cast<const arrow::DictionaryType &>(stored).value_type())
               : stored;
}

const arrow::Field *items_of(const arrow::DataType &type) {
    const arrow::DataType &list = decoded_type(type);
    return arrow::is_list(list.id()) || arrow::is_list_view(list.id()) ? list.field(0).get()
                                                                       : nullptr;
}

const arrow::DataType &leaf_of(const arrow::DataType &type) {
    const arrow::Field *items = items_of(type);
    return items ? leaf_of(*items->type()) : decoded_type(type);
}

std::string dtype_of(const arrow::DataType &type) {
    switch (type.id()) {
    case Type::TIMESTAMP:
        return joined("datetime64[", static_cast<const arrow::TimestampType &>(type).unit(), "]");
    case Type::DURATION:
        return joined("timedelta64[", static_cast<const arrow::DurationType &>(type).unit(), "]");
    case Type::DATE32:
        return "datetime64[D]";
    case Type::DATE64:
        return "datetime64[ms]";
    default:
        if (arrow::is_floating(type.id()))
            return "float" + std::to_string(type.bit_width());
        return arrow::is_integer(type.id()) || type.id() == Type::BOOL ? type.ToString() : "";
    }
}

std::string metadata_value(const arrow::KeyValueMetadata *metadata, const char *key) {
    int index = metadata ? metadata->FindKey(key) : -1;
    return index < 0 ? "" : metadata->value(index);
}

/* An extension type that is not registered in this process stays in the field's metadata. */
Extension extension_of(const arrow::Field &field) {
    if (field.type()->id() != Type::EXTENSION)
        return {metadata_value(field.metadata().get(), "ARROW:extension:name"),
                metadata_value(field.metadata().get(), "ARROW:extension:metadata")};
    const auto &type = static_cast<const arrow::ExtensionType &>(*field.type());
    return {type.extension_name(), type.Serialize()};
}

ListLengths::ListLengths(const arrow::Field &field) : name(field.name()) {
    for (const arrow::Field *at = &field; items_of(*at->type()); at = items_of(*at->type())) {
        const arrow::DataType &list = decoded_type(*at->type());
        lengths.push_back(list.id() == Type::FIXED_SIZE_LIST
                              ? static_cast<const arrow::FixedSizeListType &>(list).list_size()
                              : -1);
    }
}

bool ListLengths::is_known() const { return std::ranges::count(lengths, -1) == 0; }

bool ListLengths::has_empty_level() const { return std::ranges::count(lengths, 0) > 0; }

int64_t ListLengths::values_in(size_t level) const {
    int64_t values = 1;
    for (; level < depth(); level++)
        if (__builtin_mul_overflow(values, lengths[level], &values))
            refuse_column(name, "has lists that are too long for any array");
    return values;
}

void ListLengths::observe(size_t level, int64_t length, int64_t row) {
    if (lengths[level] < 0)
        lengths[level] = length;
    if (lengths[level] != length)
        refuse_column(name, "has a list of length ", length, " in row ", row,
                      " of the file, but others of length ", lengths[level],
                      "; pad its lists to one length");
}

void ListLengths::observe_totals(size_t level, int64_t lists, int64_t items) {
    if (lists <= 0)
        return;
    if (lengths[level] < 0)
        lengths[level] = items / lists;
    if (items < 0 || items % lists || items / lists != lengths[level])
        refuse_ragged();
}

void ListLengths::refuse_ragged() const {
    refuse_column(name, "has lists of different lengths; pad them to one length");
}

void ListLengths::finish(bool are_needed) {
    if (are_needed && !is_known() && !has_empty_level())
        throw NullLists(RCHAN_TYPE,
                        joined("the column '", name, "' has only nulls in this file, so the ",
                               "length of its lists is unknown; write it as a fixed-size list"));
    std::ranges::replace(lengths, -1, 0);
}

/* Appends the axes of a tensor. Returns whether they hold exactly `length` values. */
static bool append_tensor(RowShape &row, const std::string &parameters, int64_t length) {
    json_auto_t *tensor = json_loads(parameters.c_str(), 0, nullptr);
    const json_t *shape = json_object_get(tensor, "shape");
    const json_t *permutation = json_object_get(tensor, "permutation");
    size_t first = row.stored.size();
    int64_t values = 1;
    for (size_t i = 0; i < json_array_size(shape); i++) {
        const json_t *axis = json_array_get(permutation, i);
        row.stored.push_back(json_integer_value(json_array_get(shape, i)));
        row.permutation.push_back(first + (axis ? json_integer_value(axis) : i));
        if (row.stored.back() < 0 || __builtin_mul_overflow(values, row.stored.back(), &values))
            return false;
    }
    for (size_t axis = first; axis < row.stored.size(); axis++)
        if (std::ranges::count(row.permutation, axis) != 1)
            return false;
    return values == length;
}

RowShape row_shape_of(const arrow::Field &field, const ListLengths &lengths) {
    RowShape row;
    const arrow::Field *at = &field;
    for (size_t level = 0; level < lengths.depth(); level++, at = items_of(*at->type())) {
        Extension extension = extension_of(*at);
        if (extension.name != "arrow.fixed_shape_tensor") {
            row.permutation.push_back(row.stored.size());
            row.stored.push_back(lengths[level]);
        } else if (!append_tensor(row, extension.parameters, lengths[level])) {
            refuse_column(field.name(), "is a tensor of ", lengths[level],
                          " values, which does not fit its description ", extension.parameters);
        }
    }
    if (row.stored.size() >= RCHAN_MAX_NDIM)
        refuse_column(field.name(), "has more than ", RCHAN_MAX_NDIM, " axes");
    return row;
}
