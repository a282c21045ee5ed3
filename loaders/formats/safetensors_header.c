/*   header = { name: { "dtype": string, "shape": [integer, ...], "data_offsets": [a, b] }, ... }
 *
 * Building a JSON tree of thousands of small tensors takes longer than reading their data. So this
 * reads that one structure in place, and gives Jansson the rest: strings that need decoding,
 * metadata, and any value that is not of the expected type. */
#include "loaders/formats/safetensors_header.h"

#include "loaders/base/support.h"

#include <jansson.h>

struct parser {
    struct safetensors_header *header;
    char *at, *end;
};

static char peek(struct parser *parser) {
    while (*parser->at && *parser->at <= ' ' && strchr(" \t\r\n", *parser->at))
        parser->at++;
    return *parser->at;
}

static bool accept(struct parser *parser, char token) {
    bool is_there = peek(parser) == token;
    parser->at += is_there;
    return is_there;
}

static rchan_status fail_damaged(const struct parser *parser, const char *problem) {
    return rchan_fail_with(RCHAN_IO, "its header is damaged: at byte %td, %s",
                           parser->at - parser->header->text, problem);
}

static rchan_status read_any(json_t **out, struct parser *parser, size_t flags) {
    json_error_t error;
    *out = json_loadb(parser->at, parser->end - parser->at,
                      flags | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    parser->at += error.position;
    return *out ? RCHAN_OK : fail_damaged(parser, error.text);
}

static rchan_status skip_value(struct parser *parser) {
    json_auto_t *value = NULL;
    return read_any(&value, parser, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL);
}

/* A decoded string is never longer than its JSON, and so can take its place. */
static rchan_status read_string(const char **out, struct parser *parser) {
    if (peek(parser) != '"')
        return fail_damaged(parser, "a name was expected");
    char *start = parser->at + 1;
    char *end = start;
    *out = start;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (*end == '"') {
        *end = '\0';
        parser->at = end + 1;
        return RCHAN_OK;
    }
    json_auto_t *decoded = NULL;
    TRY(read_any(&decoded, parser, 0));
    stpcpy(start, json_string_value(decoded));
    return RCHAN_OK;
}

static bool read_integer(int64_t *out, struct parser *parser) {
    *out = 0;
    if (accept(parser, '0'))
        return true;
    const char *start = parser->at;
    for (; *parser->at >= '0' && *parser->at <= '9'; parser->at++)
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, *parser->at - '0', out))
            return false;
    return parser->at > start;
}

static rchan_status read_integers(struct integer_list *out, struct parser *parser) {
    struct safetensors_header *header = parser->header;
    char *start = parser->at;
    int64_t integer = 0;
    *out = (struct integer_list){.start = header->integer_count};
    if (!accept(parser, '['))
        return skip_value(parser);
    while (!accept(parser, ']')) {
        if ((out->count && !accept(parser, ',')) || !read_integer(&integer, parser)) {
            parser->at = start;
            return skip_value(parser);
        }
        TRY(grow(&header->integers, header->integer_count, sizeof integer));
        header->integers[header->integer_count++] = integer;
        out->count++;
    }
    out->is_valid = true;
    return RCHAN_OK;
}

/* Reads an object's next key and its colon. The key is NULL before the first, and after the last.
 */
static rchan_status next_key(const char **key, struct parser *parser) {
    bool is_first = !*key;
    *key = NULL;
    if (accept(parser, '}'))
        return RCHAN_OK;
    if (!is_first && !accept(parser, ','))
        return fail_damaged(parser, "',' or '}' was expected");
    TRY(read_string(key, parser));
    return accept(parser, ':') ? RCHAN_OK : fail_damaged(parser, "':' was expected");
}

static rchan_status read_field(struct tensor_entry *entry, const char *key, struct parser *parser) {
    struct integer_list *list = !strcmp(key, "shape")          ? &entry->shape
                                : !strcmp(key, "data_offsets") ? &entry->offsets
                                                               : NULL;
    bool is_dtype = !strcmp(key, "dtype");
    if ((list && list->is_valid) || (is_dtype && entry->dtype))
        return fail_damaged(parser, "a tensor has the same key twice");
    if (list)
        return read_integers(list, parser);
    if (is_dtype && peek(parser) == '"')
        return read_string(&entry->dtype, parser);
    return skip_value(parser);
}

static rchan_status read_tensor(const char *name, struct parser *parser) {
    struct safetensors_header *header = parser->header;
    TRY(grow(&header->entries, header->entry_count, sizeof *header->entries));
    struct tensor_entry *entry = &header->entries[header->entry_count++];
    *entry = (struct tensor_entry){name};
    if (!accept(parser, '{'))
        return skip_value(parser);
    for (const char *key = NULL;;) {
        TRY(next_key(&key, parser));
        if (!key)
            return RCHAN_OK;
        TRY(read_field(entry, key, parser));
    }
}

/* It follows the parsing, as the entries move while their array grows. */
static rchan_status index_by_name(struct safetensors_header *header) {
    for (size_t i = 0; i < header->entry_count; i++) {
        struct tensor_entry *entry = &header->entries[i];
        if (safetensors_header_find(header, entry->name))
            return rchan_fail_with(RCHAN_IO, "its header is damaged: two tensors are named '%s'",
                                   entry->name);
        HASH_ADD_KEYPTR(hh, header->by_name, entry->name, strlen(entry->name), entry);
        if (!entry->hh.tbl)
            return fail_allocation();
    }
    return RCHAN_OK;
}

rchan_status safetensors_header_parse(struct safetensors_header *header, size_t length) {
    struct parser parser = {header, header->text, header->text + length};
    if (!accept(&parser, '{'))
        return rchan_fail_with(RCHAN_IO, "its header is damaged: it is not an object");
    for (const char *name = NULL;;) {
        TRY(next_key(&name, &parser));
        if (!name)
            break;
        TRY(strcmp(name, "__metadata__") ? read_tensor(name, &parser) : skip_value(&parser));
    }
    if (peek(&parser) || parser.at != parser.end)
        return fail_damaged(&parser, "it goes on past the end of its object");
    return index_by_name(header);
}

const struct tensor_entry *safetensors_header_find(const struct safetensors_header *header,
                                                   const char *name) {
    struct tensor_entry *entry = NULL;
    HASH_FIND_STR(header->by_name, name, entry);
    return entry;
}

void safetensors_header_clear(struct safetensors_header *header) {
    HASH_CLEAR(hh, header->by_name);
    free(header->entries);
    free(header->integers);
    free(header->text);
}
