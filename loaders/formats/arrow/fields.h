/* Chooses the columns of an Arrow table to load, and checks that they can form one array. */
#pragma once

#include <arrow/result.h>
#include <arrow/type.h>

/* Gives the indexes of the comma-separated `columns`. If that is NULL, it gives every column except
 * those of a pandas index. */
arrow::Result<std::vector<int>> choose_fields(const arrow::Schema &schema, const char *columns);

/* Joins the fields' names with commas. After `most` names it ends with "...". */
std::string names_of(const arrow::Schema &schema, const std::vector<int> &fields, size_t most);

/* These three treat an extension type as the type that it is stored as. item_of gives the type of a
 * list's items, or the type itself if it is not a list. */
const arrow::DataType &storage_of(const arrow::DataType &type);
bool is_list(const arrow::DataType &type);
const arrow::DataType &item_of(const arrow::DataType &type);

/* Returns NumPy's name for the type, or "" if it is not a number or a boolean. */
std::string dtype_of(const arrow::DataType &type);
