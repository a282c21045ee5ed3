#include "runtime/cluster/variables.h"

#include "runtime/base/error.h"
#include "runtime/base/handle.h"

#include <stdlib.h>
#include <string.h>

rchan_status variables_pack(const char **out, const char *const *variables) {
    size_t size = 1;
    if (!variables || !*variables)
        return RCHAN_OK;
    for (const char *const *each = variables; *each; each++) {
        if (**each == '=' || !strchr(*each, '='))
            return rchan_fail_with(RCHAN_INVALID, "the variable '%.100s' is not NAME=value", *each);
        size += strlen(*each) + 1;
    }
    if (size > MAX_VARIABLES_BYTES)
        return rchan_fail_with(RCHAN_LIMIT,
                               "the workers' variables take %zu bytes, but the limit is %d", size,
                               MAX_VARIABLES_BYTES);
    char *end = handle_new(HANDLE_PRIVATE, size, 0, NULL);
    if (!end)
        return fail_memory();
    *out = end;
    for (; *variables; variables++)
        end = stpcpy(end, *variables) + 1;
    return RCHAN_OK;
}

static const char *next_variable(const char *variable) { return strchr(variable, '\0') + 1; }

size_t variables_size(const char *packed) {
    const char *end = packed;
    while (end && *end)
        end = next_variable(end);
    return packed ? (size_t)(end - packed) + 1 : 0;
}

static bool is_value_for_turn(const char *packed, const char *variable, int turn) {
    size_t prefix = strcspn(variable, "=") + 1;
    int earlier = 0;
    int values = 1;
    for (const char *other = packed; *other; other = next_variable(other)) {
        if (other != variable && !strncmp(other, variable, prefix)) {
            earlier += other < variable;
            values++;
        }
    }
    return turn % values == earlier;
}

char **variables_for_turn(const char *packed, int turn, char *last) {
    size_t count = 0;
    for (const char *each = packed; each && *each; each = next_variable(each))
        count++;
    char **chosen = calloc(count + 2, sizeof *chosen);
    if (!chosen)
        return NULL;
    char **end = chosen;
    for (const char *each = packed; each && *each; each = next_variable(each))
        if (is_value_for_turn(packed, each, turn))
            *end++ = (char *)each;
    *end = last;
    return chosen;
}
