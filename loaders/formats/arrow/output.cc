/* Writes a column's decoded values into an array; see output.h. */
#include "loaders/formats/arrow/output.h"

#include "loaders/formats/arrow/errors.h"
#include "loaders/formats/arrow/fields.h"

#include <arrow/type_traits.h>
#include <cmath>
#include <cstring>

/* Returns the dtype of the values that the column's decoder gives. */
static std::string decoded_dtype(const arrow::Field &field, const char *astype) {
    const arrow::DataType &leaf = leaf_of(*field.type());
    if (std::string dtype = dtype_of(leaf); !dtype.empty())
        return dtype;
    if (leaf.id() == arrow::Type::NA) {
        if (!astype)
            refuse_column(field.name(), "has no type, as all its values are null; ",
                          "give it one with --astype");
        return astype;
    }
    if (arrow::is_decimal(leaf.id())) {
        struct converter trial = {};
        if (!astype || converter_init(&trial, "float64", astype) || trial.to.kind != 'f')
            refuse_column(field.name(), "is ", leaf.ToString(), ", which NumPy has no type for; ",
                          "convert it to a float with --astype");
        return "float64";
    }
    bool is_text = arrow::is_string(leaf.id()) || leaf.id() == arrow::Type::STRING_VIEW;
    refuse_column(field.name(), "is ",
                  field.type()->id() == arrow::Type::DICTIONARY ? "categorical"
                  : is_text && !items_of(*field.type())         ? "text"
                                                                : field.type()->ToString(),
                  ", not numbers; cast it");
}

Output::Output(const arrow::Field &field, const rchan_source_options &options)
    : name(field.name()) {
    rchan_conversion conversion = conversion_for(&options, name.c_str());
    std::string from = decoded_dtype(field, conversion.astype);
    if (converter_for(&converter, &options, name.c_str(), from.c_str()))
        refuse_column(name, "cannot be converted: ", rchan_error());
    choose_null(options, conversion.fill);
}

/* A fill with no name is meant for the columns that need one, so it is not an error that it does
 * not fit a column unless that column has a null. */
void Output::choose_null(const rchan_source_options &options, const char *fill) {
    bool is_named = false;
    for (size_t i = 0; i < options.conversion_count; i++) {
        const rchan_conversion &given = options.conversions[i];
        is_named |= given.name && given.fill && conversion_matches(&given, name.c_str());
    }
    char kind = type().kind;
    if (!is_named && (kind == 'm' || kind == 'M')) {
        const int64_t not_a_time = INT64_MIN;
        std::memcpy(null_value, &not_a_time, sizeof not_a_time);
        return;
    }
    if (!is_named && (kind == 'f' || kind == 'c'))
        fill = "nan";
    bool is_time = converter.from.kind == 'm' || converter.from.kind == 'M';
    if (!fill)
        null_problem =
            joined("which ", type().name, " cannot hold; give its value with --fill",
                   is_time ? "" : ", or convert the column to a float with --astype to get NaN");
    else if (fill_parse(null_value, &type(), fill))
        null_problem = joined("but ", rchan_error());
}

void Output::refuse_null(const std::string &where) const {
    refuse_column(name, "has a null", where, ", ", null_problem);
}

void Output::start(char *to, int64_t row, int64_t width) {
    destination = to;
    first_row = row;
    row_values = width;
    written = 0;
}

void Output::put(const void *values, int64_t count) {
    auto done = static_cast<int64_t>(
        convert_run(&converter, destination + written * type().size, type().size, values, count));
    written += done;
    if (done == count)
        return;
    convert_fail(&converter, static_cast<const char *>(values) + done * converter.from.size, row());
    refuse_column(name, "cannot be converted: ", rchan_error());
}

void Output::put_nulls(int64_t count) {
    if (!takes_nulls())
        refuse_null(joined(" in row ", row(), " of the file"));
    size_t size = count * type().size;
    char *place = destination + written * type().size;
    written += count;
    std::memcpy(place, null_value, std::min(size, type().size));
    for (size_t done = type().size; done < size; done *= 2)
        std::memcpy(place + done, place, std::min(done, size - done));
}

/* Up to 2^53 and 10^22 both numbers are exact as doubles, so their quotient is rounded only once.
 */
double decimal_value(const uint8_t *bytes, size_t size, bool is_big_endian, int scale) {
    long double digits = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[is_big_endian ? i : size - 1 - i];
        digits = digits * 256 + (i || byte < 128 ? byte : byte - 256);
    }
    if (std::abs(digits) <= 0x1p53L && scale >= 0 && scale <= 22)
        return static_cast<double>(digits) / std::pow(10.0, scale);
    return static_cast<double>(digits / std::pow(10.0L, scale));
}
