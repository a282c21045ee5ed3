/* Reads what pandas records about a table's index. */
#pragma once

#include "loaders/formats/arrow/column.h"

#include <map>
#include <set>

struct PandasIndex {
    PandasIndex(const arrow::Schema &schema, int64_t rows);

    /* Whether pandas made up the column's name, for an index that had none. */
    static bool is_unnamed(const std::string &name) { return name.starts_with("__index_level_"); }

    bool has(const std::string &name) const { return is_unnamed(name) || names.contains(name); }

    std::set<std::string> names;
    std::map<std::string, IndexRange> ranges; /* the named levels that have no stored column */
    std::set<std::string> lost;               /* such levels whose range has the wrong length */
};
