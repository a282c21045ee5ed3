/* The cluster file, which holds all that a process needs in order to join, as one line of JSON. A
 * launcher's command gets the same line on its stdin. Any thread may call these functions. */
#pragma once

#include "runtime/cluster/remote/addresses.h"

enum { CLUSTER_FILE_VERSION = 1, CLUSTER_FILE_CAPACITY = 4096 };

/* The variable that holds the line for a launcher that cannot pass on stdin. Open MPI gives every
 * rank the variables whose names start with OMPI_, and puts only those that start with OMPI_MCA_ on
 * a command line. Its flag -x would not do, since it is refused if mca_base_env_list is set. */
#define CLUSTER_FILE_VARIABLE "OMPI_RCHAN_CLUSTER_FILE"

struct cluster_file {
    int protocol;   /* the master's PROTOCOL_VERSION */
    uint32_t build; /* the master's build_key, which a worker's must equal */
    char host[256];
    struct addresses addresses;
    int port; /* of the join server */
    uint8_t secret[SECRET_BYTES];
    bool is_encrypted;
    int failure_timeout_ms;
    char listen[64]; /* the choice that the master passed to addresses_choose */

    /* Only the copy that is sent to a launcher's command has these two. */
    int command_id; /* its key in the JSON is "ticket" */
    int workers;    /* how many each node agent starts */
};

/* Writes the line of JSON, with its newline. */
rchan_status cluster_file_format(char out[static CLUSTER_FILE_CAPACITY],
                                 const struct cluster_file *file);

/* `source` names the text in error messages, which never show the secret. */
rchan_status cluster_file_parse(struct cluster_file *out, const char *text, size_t size,
                                const char *source);

rchan_status cluster_file_read(struct cluster_file *out, const char *path);

/* Writes the file atomically, with mode 0600. It replaces an existing file only if that is empty,
 * or is the cluster file of a master that has ended. */
rchan_status cluster_file_write(const struct cluster_file *file, const char *path);

/* Removes the file, unless another cluster has replaced it with its own. */
void cluster_file_remove(const struct cluster_file *file, const char *path);
