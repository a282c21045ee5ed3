/* The plugin reports failures by exceptions, as the Parquet library does. table.cc turns each into
 * a status before it can reach C. */
#pragma once

#include <rchan/status.h>

#include <arrow/result.h>
#include <sstream>
#include <stdexcept>

/* A failure whose message reaches the user unchanged. Any other exception means that the file
 * cannot be read. */
struct Failure : std::runtime_error {
    rchan_status status;
    Failure(rchan_status code, const std::string &message) : runtime_error(message), status(code) {}
};

/* The refusal of a column whose lists have no known length, because every list at some level is
 * null. */
struct NullLists : Failure {
    using Failure::Failure;
};

template <typename... Parts> std::string joined(const Parts &...parts) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    (text << ... << parts);
    return text.str();
}

template <typename... Parts>
[[noreturn]] void refuse_column(const std::string &name, const Parts &...parts) {
    throw Failure(RCHAN_TYPE, joined("the column '", name, "' ", parts...));
}

template <typename... Parts> [[noreturn]] void fail_damaged(const Parts &...parts) {
    throw std::runtime_error(joined(parts...));
}

inline void must(rchan_status status) {
    if (status)
        throw Failure(status, rchan_error());
}

inline void must(const arrow::Status &status) {
    if (!status.ok())
        throw std::runtime_error(status.message());
}

template <typename T> T must(arrow::Result<T> result) {
    must(result.status());
    return std::move(result).ValueUnsafe();
}
