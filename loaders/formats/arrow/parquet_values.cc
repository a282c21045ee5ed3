/* Reads the entries of one Parquet column; see parquet_values.h. */
#include "loaders/formats/arrow/parquet_values.h"

#include "loaders/formats/arrow/errors.h"
#include "loaders/formats/arrow/output.h"

#include <arrow/type_traits.h>
#include <cstring>

struct ParquetValues::Request {
    int64_t most;
    int16_t *definitions, *repetitions;
    char *values;
    int64_t entry_count = 0, value_count = 0;
};

ParquetValues::ParquetValues(std::shared_ptr<parquet::ColumnReader> column,
                             const arrow::DataType &leaf)
    : reader(std::move(column)), type(leaf), size(std::max(leaf.byte_width(), 1)) {
    if (arrow::is_decimal(type.id()))
        scale = static_cast<const arrow::DecimalType &>(type).scale();
    if (arrow::is_decimal(type.id()) || type.id() == arrow::Type::DATE32)
        size = sizeof(int64_t);
}

template <typename Physical> void ParquetValues::read_as_stored(Request &request) {
    auto &typed = static_cast<parquet::TypedColumnReader<Physical> &>(*reader);
    request.entry_count =
        typed.ReadBatch(request.most, request.definitions, request.repetitions,
                        reinterpret_cast<Physical::c_type *>(request.values), &request.value_count);
}

template <typename Physical, typename Convert>
void ParquetValues::read_as(Request &request, Convert convert) {
    using Stored = Physical::c_type;
    auto *to = reinterpret_cast<std::invoke_result_t<Convert, Stored> *>(request.values);
    stored.resize(std::max(stored.size(), request.most * sizeof(Stored)));
    request.values = stored.data();
    read_as_stored<Physical>(request);
    const auto *from = reinterpret_cast<const Stored *>(stored.data());
    std::transform(from, from + request.value_count, to, convert);
}

static constexpr int64_t DAY_MILLISECONDS = 86'400'000;

/* Reads INT32, which holds the integers of up to 32 bits and all dates. */
void ParquetValues::read_integers(Request &request) {
    using parquet::Int32Type;
    int64_t unit = type.id() == arrow::Type::DATE64 ? DAY_MILLISECONDS : 1;
    if (size == 1)
        read_as<Int32Type>(request, [](int32_t value) { return static_cast<uint8_t>(value); });
    else if (size == 2)
        read_as<Int32Type>(request, [](int32_t value) { return static_cast<uint16_t>(value); });
    else if (size == 4)
        read_as_stored<Int32Type>(request);
    else
        read_as<Int32Type>(request, [&](int32_t days) { return days * unit; });
}

/* INT96 holds the nanoseconds of the day, and then a Julian day. */
static int64_t nanoseconds_of(const parquet::Int96 &time, const std::string &column) {
    int64_t of_day = 0;
    std::memcpy(&of_day, time.value.data(), sizeof of_day);
    __int128_t days = static_cast<__int128_t>(time.value[2]) - parquet::kJulianToUnixEpochDays;
    __int128_t total = days * parquet::kNanosecondsPerDay + of_day;
    if (total <= INT64_MIN || total > INT64_MAX)
        refuse_column(column, "has an INT96 time outside the years 1677 to 2262, which ",
                      "datetime64[ns] cannot hold; write it as a timestamp in microseconds");
    return static_cast<int64_t>(total);
}

std::pair<int64_t, int64_t> ParquetValues::read(int64_t most, int16_t *definitions,
                                                int16_t *repetitions, char *values) {
    Request request = {most, definitions, repetitions, values};
    bool is_decimal = arrow::is_decimal(type.id());
    auto integer_decimal = [&](int64_t digits) {
        return decimal_value(reinterpret_cast<uint8_t *>(&digits), sizeof digits, false, scale);
    };
    auto half = [](parquet::FLBA bits) {
        return static_cast<uint16_t>(bits.ptr[0] | bits.ptr[1] << 8);
    };
    parquet::Type::type physical = reader->type();
    size_t length = reader->descr()->type_length();
    if (physical == parquet::Type::INT32 && is_decimal)
        read_as<parquet::Int32Type>(request, integer_decimal);
    else if (physical == parquet::Type::INT64 && is_decimal)
        read_as<parquet::Int64Type>(request, integer_decimal);
    else if (physical == parquet::Type::FIXED_LEN_BYTE_ARRAY && is_decimal)
        read_as<parquet::FLBAType>(
            request, [&](parquet::FLBA it) { return decimal_value(it.ptr, length, true, scale); });
    else if (physical == parquet::Type::BYTE_ARRAY && is_decimal)
        read_as<parquet::ByteArrayType>(request, [&](parquet::ByteArray it) {
            return decimal_value(it.ptr, it.len, true, scale);
        });
    else if (physical == parquet::Type::INT32)
        read_integers(request);
    else if (physical == parquet::Type::BOOLEAN)
        read_as_stored<parquet::BooleanType>(request);
    else if (physical == parquet::Type::FLOAT && size == 4)
        read_as_stored<parquet::FloatType>(request);
    else if (physical == parquet::Type::DOUBLE && size == 8)
        read_as_stored<parquet::DoubleType>(request);
    else if (physical == parquet::Type::INT64 && size == 8)
        read_as_stored<parquet::Int64Type>(request);
    else if (physical == parquet::Type::INT96 && size == 8)
        read_as<parquet::Int96Type>(request, [&](const parquet::Int96 &time) {
            return nanoseconds_of(time, reader->descr()->name());
        });
    else if (physical == parquet::Type::FIXED_LEN_BYTE_ARRAY && size == 2 && length == 2)
        read_as<parquet::FLBAType>(request, half);
    else
        fail_damaged("it stores ", type.ToString(), " as ", parquet::TypeToString(physical));
    if (type.id() == arrow::Type::NA && request.value_count)
        fail_damaged("a column of the null type has values");
    return {request.entry_count, request.value_count};
}
