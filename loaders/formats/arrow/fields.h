/* Says what the types of an Arrow schema mean as arrays. An extension type counts as the type that
 * it is stored as, and a dictionary as the type of its values. */
#pragma once

#include <arrow/type.h>

const arrow::DataType &storage_of(const arrow::DataType &type);

/* Returns the field of a list's items, or null if the type is not a list. */
const arrow::Field *items_of(const arrow::DataType &type);

/* Returns the type inside all the levels of lists. */
const arrow::DataType &leaf_of(const arrow::DataType &type);

/* Returns NumPy's name for the type, or "" if it has none. */
std::string dtype_of(const arrow::DataType &type);

/* A field's extension type. Both texts are empty if it has none. */
struct Extension {
    std::string name, parameters;
};

Extension extension_of(const arrow::Field &field);

/* Returns "" if the key is absent. */
std::string metadata_value(const arrow::KeyValueMetadata *metadata, const char *key);

/* The lengths of a column's lists, with one for each level, outermost first. */
class ListLengths {
  public:
    /* Starts with the lengths that the type gives. */
    explicit ListLengths(const arrow::Field &field);

    size_t depth() const { return lengths.size(); }
    int64_t operator[](size_t level) const { return lengths[level]; }
    bool is_known() const;

    /* Whether some level has had only empty lists so far. */
    bool has_empty_level() const;

    /* Returns how many values one list of this level holds in all. Level 0 gives a row's. */
    int64_t values_in(size_t level) const;

    /* Takes a list's length as its level's, or refuses the column if the level has another. */
    void observe(size_t level, int64_t length, int64_t row);

    /* Does the same for a count of lists, and of their items, that a file's metadata gives. */
    void observe_totals(size_t level, int64_t lists, int64_t items);

    [[noreturn]] void refuse_ragged() const;

    /* Ends the measuring. A length that is still unknown becomes 0 if it is not needed. */
    void finish(bool are_needed);

  private:
    std::string name;
    std::vector<int64_t> lengths; /* -1 while unknown */
};

/* The shape of one row as it is stored, in which a tensor has its own axes. Axis i of the array is
 * the stored axis `permutation[i]`. */
struct RowShape {
    std::vector<int64_t> stored;
    std::vector<size_t> permutation;
};

RowShape row_shape_of(const arrow::Field &field, const ListLengths &lengths);
