/* Reads what pandas records about a table's index; see pandas.h. */
#include "loaders/formats/arrow/pandas.h"

#include <jansson.h>

/* Metadata can outlive a change to the table's rows. Each file of a partitioned table, for
 * example, has the range of the whole table. */
static bool has_length(IndexRange range, int64_t stop, int64_t rows) {
    __int128_t span = static_cast<__int128_t>(stop) - range.start;
    return range.step && (span + range.step + (range.step > 0 ? -1 : 1)) / range.step == rows;
}

PandasIndex::PandasIndex(const arrow::Schema &schema, int64_t rows) {
    std::string text = metadata_value(schema.metadata().get(), "pandas");
    json_auto_t *pandas = json_loads(text.c_str(), 0, nullptr);
    const json_t *levels = json_object_get(pandas, "index_columns");
    for (size_t i = 0; i < json_array_size(levels); i++) {
        const json_t *level = json_array_get(levels, i);
        auto number = [&](const char *key) {
            return json_integer_value(json_object_get(level, key));
        };
        if (json_is_string(level))
            names.insert(json_string_value(level));
        const char *name = json_string_value(json_object_get(level, "name"));
        IndexRange range = {number("start"), number("step")};
        if (!name || !schema.GetAllFieldIndices(name).empty())
            continue;
        names.insert(name);
        if (has_length(range, number("stop"), rows))
            ranges[name] = range;
        else
            lost.insert(name);
    }
}
