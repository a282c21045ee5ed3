/* What it takes to join a cluster, as one line of JSON. The cluster file holds it, and a launcher's
 * command reads it from stdin. Any thread may call these. */
#pragma once

#include "runtime/cluster/remote/addresses.h"

enum { CLUSTER_FILE_VERSION = 1, CLUSTER_FILE_CAPACITY = 4096 };

struct invitation {
    int protocol;
    uint32_t build;
    char host[256];
    struct addresses addresses;
    int port;
    uint8_t secret[SECRET_BYTES];
    bool is_encrypted;
    int failure_timeout_ms;
    char listen[64]; /* the user's choice of interface */

    /* Only from a launcher. */
    int ticket, workers;
};

/* With its newline. */
rchan_status cluster_file_format(char out[static CLUSTER_FILE_CAPACITY],
                              const struct invitation *invitation);

/* `source` is what errors call the text. They never show the secret. */
rchan_status cluster_file_parse(struct invitation *out, const char *text, size_t size,
                              const char *source);

rchan_status cluster_file_read(struct invitation *out, const char *path);

/* It appears whole, with mode 0600, and replaces only the file of a master that has ended. */
rchan_status cluster_file_write(const struct invitation *invitation, const char *path);

/* Unless it is another cluster's by now. */
void cluster_file_remove(const struct invitation *invitation, const char *path);
