#include "cli/jobs/placeholder.h"

#include "common/parse.h"

#include <limits.h>
#include <string.h>

bool placeholder_at(struct placeholder *out, const char *word, const char *at,
                    enum dialect dialect) {
    static const char *const endings[] = {"}", ".}", "/}", "//}", "/.}", "#}", "%}"};
    if (*at != '{')
        return false;
    *out = (struct placeholder){.length = 2};
    if (dialect == ONLY_EMPTY_BRACES)
        return at[1] == '}';
    if (at > word && at[-1] == '$')
        return false;
    bool is_negative = at[1] == '-';
    const char *ending = at + 1 + is_negative;
    out->has_column = parse_int(&ending, &out->column, INT_MAX);
    out->column *= is_negative ? -1 : 1;
    if (is_negative && !out->has_column)
        return false;
    for (; out->kind <= (out->has_column ? BASENAME_WITHOUT_EXTENSION : SLOT_NUMBER); out->kind++) {
        size_t size = strlen(endings[out->kind]);
        out->length = (int)(ending + size - at);
        if (!strncmp(ending, endings[out->kind], size))
            return true;
    }
    return false;
}

const char *placeholder_find(struct placeholder *out, const char *word, const char *from,
                             enum dialect dialect) {
    const char *at = strchr(from, '{');
    while (at && !placeholder_at(out, word, at, dialect))
        at = strchr(at + 1, '{');
    return at;
}

static struct span basename_of(struct span path) {
    const char *slash = memrchr(path.bytes, '/', path.size);
    return slash ? (struct span){slash + 1, path.bytes + path.size - slash - 1} : path;
}

static struct span without_extension(struct span path) {
    struct span name = basename_of(path);
    const char *dot = memrchr(name.bytes, '.', name.size);
    return dot ? (struct span){path.bytes, dot - path.bytes} : path;
}

static struct span without_last_slashes(struct span path) {
    while (path.size > 1 && path.bytes[path.size - 1] == '/')
        path.size--;
    return path;
}

/* It gives what dirname(1) does. */
static struct span dirname_of(struct span path) {
    path = without_last_slashes(path);
    path.size -= basename_of(path).size;
    return path.size ? without_last_slashes(path) : (struct span){".", 1};
}

size_t placeholder_count(const struct placeholder *placeholder, const struct job_input *input) {
    return placeholder->has_column ? 1 : input->column_count;
}

struct span placeholder_text(const struct placeholder *placeholder, const struct job_input *input,
                             size_t index) {
    int column = placeholder->column;
    if (placeholder->has_column)
        index = column < 0 ? input->column_count - (size_t)-column : (size_t)column - 1;
    struct span text = input->columns[index];
    switch (placeholder->kind) {
    case WITHOUT_EXTENSION:
        return without_extension(text);
    case BASENAME:
        return basename_of(text);
    case DIRNAME:
        return dirname_of(text);
    case BASENAME_WITHOUT_EXTENSION:
        return without_extension(basename_of(text));
    default:
        return text;
    }
}
