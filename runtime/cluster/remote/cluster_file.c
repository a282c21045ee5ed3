#include "runtime/cluster/remote/cluster_file.h"

#include "runtime/base/error.h"
#include "runtime/base/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEX_DIGITS "0123456789abcdef"

enum { PROBE_MS = 1000, DYING_MS = 1000 };

rchan_status cluster_file_format(char out[static CLUSTER_FILE_CAPACITY],
                                 const struct cluster_file *file) {
    char secret[2 * SECRET_BYTES + 1];
    for (size_t i = 0; i < SECRET_BYTES; i++)
        snprintf(secret + 2 * i, 3, "%02x", file->secret[i]);
    json_t *addresses = json_array();
    for (size_t i = 0; i < file->addresses.count; i++)
        json_array_append_new(addresses, json_string(file->addresses.at[i]));
    if (json_array_size(addresses) != file->addresses.count) {
        json_decref(addresses);
        return fail_memory();
    }
    json_auto_t *all =
        json_pack("{si si sI ss so si ss sb ss si}", "version", CLUSTER_FILE_VERSION, "protocol",
                  file->protocol, "build", (json_int_t)file->build, "host", file->host, "addresses",
                  addresses, "port", file->port, "secret", secret, "encrypted", file->is_encrypted,
                  "listen", file->listen, "failure_timeout_ms", file->failure_timeout_ms);
    if (file->command_id && (json_object_set_new(all, "ticket", json_integer(file->command_id)) ||
                             json_object_set_new(all, "workers", json_integer(file->workers))))
        return fail_memory();
    size_t size = all ? json_dumpb(all, out, CLUSTER_FILE_CAPACITY - 2, 0) : 0;
    if (!size || size > CLUSTER_FILE_CAPACITY - 2)
        return rchan_fail_with(RCHAN_INVALID, "the host name '%s' cannot be written as JSON",
                               file->host);
    memcpy(out + size, "\n", 2);
    return RCHAN_OK;
}

static bool read_secret(uint8_t out[static SECRET_BYTES], const char *text) {
    if (strspn(text, HEX_DIGITS) != (size_t)2 * SECRET_BYTES || text[(size_t)2 * SECRET_BYTES])
        return false;
    for (size_t i = 0; i < SECRET_BYTES; i++)
        out[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return true;
}

static bool read_addresses(struct addresses *out, const json_t *list) {
    for (; out->count < json_array_size(list) && out->count < MAX_ADDRESSES; out->count++) {
        const char *address = json_string_value(json_array_get(list, out->count));
        if (!address || !address_is_valid(address))
            return false;
        snprintf(out->at[out->count], IP_CAPACITY, "%s", address);
    }
    return out->count;
}

/* Returns NULL on success, and otherwise a phrase that says what is wrong. */
static const char *read_fields(struct cluster_file *out, json_t *all, json_error_t *error) {
    const char *host = NULL;
    const char *secret = NULL;
    const char *listen = NULL;
    json_t *addresses = NULL;
    json_int_t build = 0;
    json_int_t port = 0;
    int is_encrypted = true;
    if (json_unpack_ex(all, error, 0, "{si sI ss so sI ss sb ss si s?i s?i}", "protocol",
                       &out->protocol, "build", &build, "host", &host, "addresses", &addresses,
                       "port", &port, "secret", &secret, "encrypted", &is_encrypted, "listen",
                       &listen, "failure_timeout_ms", &out->failure_timeout_ms, "ticket",
                       &out->command_id, "workers", &out->workers))
        return error->text;
    out->build = (uint32_t)build;
    out->port = (int)port;
    out->is_encrypted = is_encrypted;
    snprintf(out->host, sizeof out->host, "%s", host);
    snprintf(out->listen, sizeof out->listen, "%s", listen);
    if (port < 1 || port > UINT16_MAX || out->failure_timeout_ms < 0 || out->workers < 0 ||
        out->workers > MAX_WORKERS)
        return "a number is out of range";
    if (!read_addresses(&out->addresses, addresses))
        return "its addresses are not a list of IPv4 addresses";
    return read_secret(out->secret, secret) ? NULL : "its secret is not 64 hexadecimal digits";
}

rchan_status cluster_file_parse(struct cluster_file *out, const char *text, size_t size,
                                const char *source) {
    json_error_t error;
    /* An editor may have added a byte order mark. */
    size_t mark = size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
    json_auto_t *all = json_loadb(text + mark, size - mark, 0, &error);
    json_int_t version = json_integer_value(json_object_get(all, "version"));
    *out = (struct cluster_file){0};
    if (version > CLUSTER_FILE_VERSION)
        return rchan_fail_with(RCHAN_UNSUPPORTED, "%s has version %lld, and needs a newer rchan",
                               source, version);
    const char *problem = !all          ? "it is not JSON"
                          : version < 1 ? "it has no version"
                                        : read_fields(out, all, &error);
    return problem ? rchan_fail_with(RCHAN_INVALID, "%s is not a cluster file: %s", source, problem)
                   : RCHAN_OK;
}

rchan_status cluster_file_read(struct cluster_file *out, const char *path) {
    RCHAN_AUTO const char *text = NULL;
    size_t size = 0;
    TRY(small_file_read(&text, &size, path, "the cluster file"));
    return cluster_file_parse(out, text, size, path);
}

/* Returns whether the master that wrote the old file still listens. An answer from one of this
 * host's own addresses could come from the new master, or from some other program if the old master
 * was on another host. So it counts only if the old master was on this host, on another port. */
static bool is_running(const struct cluster_file *old, const struct cluster_file *new) {
    char found[IP_CAPACITY];
    char own[IP_CAPACITY];
    return !addresses_probe(&old->addresses, old->port, PROBE_MS, found, own) &&
           (!address_is_own(found) || (!strcmp(old->host, new->host) && old->port != new->port));
}

/* A master that has just been killed lets go of its journal a moment before it stops listening. */
static bool keeps_running(const struct cluster_file *old, const struct cluster_file *new) {
    for (int pause_ms = 1; is_running(old, new); pause_ms *= 2) {
        if (pause_ms > DYING_MS)
            return true;
        poll(NULL, 0, pause_ms);
    }
    return false;
}

/* Fails unless the path may be written. A master that was killed leaves its cluster file behind,
 * and that may be replaced. */
static rchan_status check_replaceable(const struct cluster_file *new, const char *path) {
    struct stat facts;
    struct cluster_file old;
    if (stat(path, &facts) || (S_ISREG(facts.st_mode) && !facts.st_size))
        return RCHAN_OK;
    if (!S_ISREG(facts.st_mode) || cluster_file_read(&old, path))
        return rchan_fail_with(RCHAN_INVALID,
                               "%s exists, and is not a cluster file; choose another name", path);
    if (!keeps_running(&old, new))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_INVALID,
                           "%s belongs to a master that is running, but RCHAN_CLUSTER or --cluster "
                           "names it for this new master to write; unset RCHAN_CLUSTER for this "
                           "program, or choose another name",
                           path);
}

rchan_status cluster_file_write(const struct cluster_file *file, const char *path) {
    char text[CLUSTER_FILE_CAPACITY];
    char temporary[PATH_MAX + 8];
    TRY(check_replaceable(file, path));
    TRY(cluster_file_format(text, file));
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int out = mkostemp(temporary, O_CLOEXEC);
    bool is_written = out >= 0 && dprintf(out, "%s", text) > 0;
    if (out >= 0 && !close(out) && is_written && !rename(temporary, path))
        return RCHAN_OK;
    rchan_status status =
        rchan_fail_with(RCHAN_IO, "cannot write the cluster file %s: %s", path, strerror(errno));
    if (out >= 0)
        unlink(temporary);
    return status;
}

void cluster_file_remove(const struct cluster_file *file, const char *path) {
    struct cluster_file found;
    PRESERVE_ERROR();
    if (!cluster_file_read(&found, path) && !memcmp(found.secret, file->secret, SECRET_BYTES))
        unlink(path);
}
