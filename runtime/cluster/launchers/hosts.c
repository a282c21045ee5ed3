#include "runtime/cluster/launchers/hosts.h"

#include "common/parse.h"
#include "runtime/base/error.h"
#include "runtime/base/handle.h"
#include "runtime/core/message.h"

#include <sys/param.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

enum { NAME_CAPACITY = 256, MAX_SLOTS = 1000000, MAX_NAMES = 100000 };

struct parser {
    struct hosts *hosts;
    const char *at; /* the position in the current line, which ends with a NUL */
    int names;      /* how many names have been read or expanded, including repeats */
};

#define refuse(...) rchan_fail_with(RCHAN_INVALID, __VA_ARGS__)

/* If `word` comes next, moves *at past it and the blanks around it, and returns true. */
static bool take(const char **at, const char *word) {
    const char *next = *at + strspn(*at, BLANKS);
    if (strncmp(next, word, strlen(word)) != 0)
        return false;
    *at = next + strlen(word);
    *at += strspn(*at, BLANKS);
    return true;
}

static bool is_same(const rchan_host *a, const rchan_host *b) {
    return !strcmp(a->name, b->name) && a->port == b->port &&
           !strcmp(a->user ? a->user : "", b->user ? b->user : "");
}

static rchan_status add(struct parser *parser, rchan_host host) {
    struct hosts *hosts = parser->hosts;
    if (++parser->names > MAX_NAMES)
        return refuse("there are more than %d names", MAX_NAMES);
    for (rchan_host *known = hosts->at; known < hosts->at + hosts->count; known++) {
        if (is_same(known, &host)) {
            known->workers = MIN(known->workers + host.workers, MAX_SLOTS);
            return RCHAN_OK;
        }
    }
    if (hosts->count == MAX_WORKERS)
        return refuse("there are more than %d hosts", MAX_WORKERS);
    rchan_host *kept = &hosts->at[hosts->count++];
    *kept = (rchan_host){text_copy(host.name), retained(host.user), host.port, host.workers};
    return kept->name ? RCHAN_OK : fail_memory();
}

/* Adds a host for each name that `pattern` stands for. It calls itself for each number of a range,
 * with the `length` characters that have been expanded so far in `name`. */
static rchan_status expand(struct parser *parser, rchan_host host, char name[static NAME_CAPACITY],
                           int length, const char *pattern) {
    int plain = (int)strcspn(pattern, "[");
    length += snprintf(name + length, NAME_CAPACITY - length, "%.*s", plain, pattern);
    if (length >= NAME_CAPACITY - 16)
        return refuse("a name is too long");
    host.name = name;
    if (!pattern[plain])
        return add(parser, host);
    for (const char *at = pattern + plain; *at != ']';) {
        const char *digits = ++at;
        int first = 0;
        int last = 0;
        if (!parse_range(&at, &first, &last, 999999999) || (*at != ',' && *at != ']'))
            return refuse("a range is not like [01-04,07]");
        int width = (int)MIN(strspn(digits, "0123456789"), 9);
        for (int number = first; number <= last; number++) {
            int added = sprintf(name + length, "%0*d", width, number);
            TRY(expand(parser, host, name, length + added, strchr(at, ']') + 1));
        }
    }
    return RCHAN_OK;
}

/* Reads a name, with any ranges in it. Returns NULL if there is no memory. */
static const char *read_pattern(const char **at) {
    for (const char *start = *at;; *at = strchr(*at, ']') + 1) {
        *at += strspn(*at, LETTERS_AND_DIGITS "._-");
        if (**at != '[' || !strchr(*at, ']'))
            return text_new(start, *at - start);
    }
}

/* Reads any "slots=N" after a host. Open MPI's "max_slots=N" is accepted and ignored. `is_counted`
 * says whether the host had "N*" before it. */
static rchan_status read_slots(const char **at, rchan_host *host, bool is_counted) {
    for (int ignored = 0;;) {
        bool is_slots = take(at, "slots");
        if (!is_slots && !take(at, "max_slots") && !take(at, "max-slots"))
            return RCHAN_OK;
        if (!take(at, "=") || !parse_int(at, is_slots ? &host->workers : &ignored, MAX_SLOTS))
            return refuse("slots= wants a number");
        if (is_slots && is_counted)
            return refuse("a host has its number of slots twice");
        is_counted |= is_slots;
    }
}

/* Reads one host. A name or a user may not be empty. Nor may it start with a dash, because a
 * launcher's command would take it for an option. */
static rchan_status read_entry(struct parser *parser) {
    const char **at = &parser->at;
    const char *after = *at;
    rchan_host host = {0};
    bool is_counted = parse_int(&after, &host.workers, MAX_SLOTS) && take(&after, "*");
    *at = is_counted ? after : *at;
    host.workers = is_counted ? host.workers : 1;
    const char *sign = memrchr(*at, '@', strspn(*at, LETTERS_AND_DIGITS "._-@"));
    RCHAN_AUTO const char *user = sign ? text_new(*at, sign - *at) : NULL;
    host.user = user;
    *at = sign ? sign + 1 : *at;
    RCHAN_AUTO const char *pattern = read_pattern(at);
    if (!pattern || (sign && !user))
        return fail_memory();
    if (strchr("-", *pattern) || (user && strchr("-", *user)))
        return refuse("a host is not like name, user@name:port or 4*name");
    if (**at == ':') {
        ++*at;
        if (!parse_int(at, &host.port, UINT16_MAX) || !host.port)
            return refuse("a port is not a number from 1 to 65535");
    }
    TRY(read_slots(at, &host, is_counted));
    return expand(parser, host, (char[NAME_CAPACITY]){0}, 0, pattern);
}

static rchan_status read_line(struct parser *parser) {
    for (bool is_separated = true;; is_separated = false) {
        while (take(&parser->at, ",") || take(&parser->at, BYTE_ORDER_MARK))
            is_separated = true;
        parser->at += strspn(parser->at, BLANKS);
        if (!*parser->at)
            return RCHAN_OK;
        if (!is_separated)
            return refuse("'%.40s' follows a host; put commas between hosts, and write a count as "
                          "slots=N",
                          parser->at);
        TRY(read_entry(parser));
    }
}

rchan_status hosts_parse(struct hosts *hosts, const char *text, size_t size, const char *source) {
    if (memchr(text, 0, size))
        return refuse("%s is not UTF-8 text; if it is UTF-16, save it again", source);
    RCHAN_AUTO const char *whole = text_new(text, size);
    hosts->at = calloc(MAX_WORKERS, sizeof *hosts->at);
    if (!whole || !hosts->at)
        return fail_memory();
    struct parser parser = {hosts};
    int number = 1;
    for (const char *at = whole; *at; number++) {
        RCHAN_AUTO const char *line = text_new(at, strcspn(at, "#\r\n"));
        parser.at = line;
        rchan_status status = line ? read_line(&parser) : fail_memory();
        if (status == RCHAN_INVALID)
            return refuse("%s, line %d ('%.60s'): %s", source, number, line, rchan_error());
        TRY(status);
        at += strcspn(at, "\r\n");
        at += strncmp(at, "\r\n", 2) ? *at != '\0' : 2;
    }
    return hosts_slots(hosts) ? RCHAN_OK : refuse("%s names no host with a slot", source);
}

int hosts_slots(const struct hosts *hosts) {
    int slots = 0;
    for (size_t i = 0; i < hosts->count; i++)
        slots += hosts->at[i].workers;
    return slots;
}

static void host_clear(const rchan_host *host) {
    rchan_release(host->name);
    rchan_release(host->user);
}

void hosts_distribute(struct hosts *hosts, int skipped, int workers) {
    int shares[MAX_WORKERS] = {0};
    /* Each pass fills slot number `row` of every host that has one. Negative turns are skipped. */
    for (int turn = -skipped, row = 0; hosts->count && turn < workers;) {
        int before = turn;
        for (size_t i = 0; i < hosts->count && turn < workers; i++)
            if (row < hosts->at[i].workers)
                shares[i] += turn++ >= 0;
        row = turn == before ? 0 : row + 1;
    }
    size_t kept = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        hosts->at[i].workers = shares[i];
        if (shares[i])
            hosts->at[kept++] = hosts->at[i];
        else
            host_clear(&hosts->at[i]);
    }
    hosts->count = kept;
}

rchan_status hosts_join(const char **out, const struct hosts *hosts, bool colons) {
    *out = text_copy("");
    for (size_t index = 0; index < hosts->count; index++) {
        const rchan_host *host = &hosts->at[index];
        if (host->port || host->user)
            return refuse("only ssh takes a user or a port, as %s has", host->name);
        for (int i = 0; *out && i < (colons ? 1 : host->workers); i++) {
            RCHAN_AUTO const char *before = *out;
            *out = colons ? text_format("%s%s%s:%d", before, *before ? "," : "", host->name,
                                        host->workers)
                          : text_format("%s%s%s", before, *before ? "," : "", host->name);
        }
    }
    return *out ? RCHAN_OK : fail_memory();
}

void hosts_clear(struct hosts *hosts) {
    for (size_t i = 0; i < hosts->count; i++)
        host_clear(&hosts->at[i]);
    free(hosts->at);
    *hosts = (struct hosts){0};
}
