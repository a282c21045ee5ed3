/* Chooses and checks the columns of an Arrow table; see fields.h. */
#include "loaders/formats/arrow/fields.h"

#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <jansson.h>
#include <set>
#include <sstream>

using arrow::Result;
using arrow::Status;
using arrow::Type;

const arrow::DataType &storage_of(const arrow::DataType &type) {
    return type.id() == Type::EXTENSION
               ? *static_cast<const arrow::ExtensionType &>(type).storage_type()
               : type;
}

bool is_list(const arrow::DataType &type) { return arrow::is_list(storage_of(type).id()); }

const arrow::DataType &item_of(const arrow::DataType &type) {
    return is_list(type) ? *storage_of(type).field(0)->type() : storage_of(type);
}

std::string dtype_of(const arrow::DataType &type) {
    if (arrow::is_floating(type.id()))
        return "float" + std::to_string(type.bit_width());
    return arrow::is_integer(type.id()) || type.id() == Type::BOOL ? type.ToString() : "";
}

std::string names_of(const arrow::Schema &schema, const std::vector<int> &fields, size_t most) {
    std::string names;
    for (size_t i = 0; i < std::min(fields.size(), most); i++)
        names += (i ? "," : "") + schema.field(fields[i])->name();
    return fields.size() > most ? names + ",..." : names;
}

namespace {

constexpr size_t MAX_NAMES_SHOWN = 30;

std::set<std::string> pandas_index(const arrow::Schema &schema) {
    std::set<std::string> names;
    std::string text = schema.metadata() ? schema.metadata()->Get("pandas").ValueOr("") : "";
    json_auto_t *pandas = json_loads(text.c_str(), 0, nullptr);
    const json_t *index = json_object_get(pandas, "index_columns");
    for (size_t i = 0; i < json_array_size(index); i++)
        if (const char *name = json_string_value(json_array_get(index, i)))
            names.insert(name);
    return names;
}

std::vector<int> data_fields(const arrow::Schema &schema) {
    std::set<std::string> index = pandas_index(schema);
    std::vector<int> fields;
    for (int i = 0; i < schema.num_fields(); i++)
        if (const std::string &name = schema.field(i)->name();
            !index.contains(name) && !name.starts_with("__index_level_"))
            fields.push_back(i);
    return fields;
}

Result<std::vector<int>> named_fields(const arrow::Schema &schema, const char *columns) {
    if (int whole = schema.GetFieldIndex(columns); whole >= 0) /* a name may contain a comma */
        return std::vector{whole};
    std::vector<int> chosen;
    std::istringstream names(columns);
    for (std::string name; std::getline(names, name, ',');) {
        chosen.push_back(schema.GetFieldIndex(name));
        if (chosen.back() < 0)
            return Status::KeyError("it has no single column named '", name, "'; its columns are ",
                                    names_of(schema, data_fields(schema), MAX_NAMES_SHOWN));
    }
    return chosen;
}

Status refuse_field(const arrow::Schema &schema, const arrow::Field &field) {
    std::vector<int> numeric = data_fields(schema);
    std::erase_if(numeric, [&](int index) {
        return dtype_of(item_of(*schema.field(index)->type())).empty();
    });
    Type::type id = field.type()->id();
    return Status::TypeError("the column '", field.name(), "' is ",
                             arrow::is_string(id) || id == Type::STRING_VIEW ? "text"
                             : id == Type::DICTIONARY                        ? "categorical"
                                                      : field.type()->ToString(),
                             ", not numbers; cast it",
                             numeric.empty() ? "" : ", or choose with --columns from ",
                             names_of(schema, numeric, MAX_NAMES_SHOWN));
}

Status check_fields(const arrow::Schema &schema, const std::vector<int> &fields) {
    if (fields.empty())
        return Status::TypeError("it has no columns to load");
    const arrow::Field &first = *schema.field(fields[0]);
    for (int index : fields) {
        const arrow::Field &field = *schema.field(index);
        std::string dtype = dtype_of(item_of(*field.type()));
        if (dtype.empty())
            return refuse_field(schema, field);
        if (is_list(*field.type()) && fields.size() > 1)
            return Status::TypeError("the column '", field.name(),
                                     "' is a list, which can only be ",
                                     "loaded alone; give --columns ", field.name());
        if (dtype != dtype_of(item_of(*first.type())))
            return Status::TypeError("the column '", field.name(), "' is ", dtype, ", but '",
                                     first.name(), "' is ", dtype_of(item_of(*first.type())),
                                     "; choose columns of one type with --columns");
    }
    return Status::OK();
}

} // namespace

Result<std::vector<int>> choose_fields(const arrow::Schema &schema, const char *columns) {
    ARROW_ASSIGN_OR_RAISE(auto fields,
                          columns ? named_fields(schema, columns) : data_fields(schema));
    ARROW_RETURN_NOT_OK(check_fields(schema, fields));
    return fields;
}
