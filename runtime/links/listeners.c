#include "runtime/links/listeners.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

/* A master has two: its link's and its join server's. */
enum { MAX_LISTENERS = 4 };

/* A fork handler cannot safely take a lock, so each is one atomic, where 0 is a free slot. */
static _Atomic uint64_t listeners[MAX_LISTENERS];

/* Both numbers are in network byte order. */
static uint64_t key_of(in_addr_t ip, in_port_t port) { return (uint64_t)ip << 16 | port; }

int listeners_add(const char *ip, const char *port) {
    struct in_addr address = {INADDR_ANY};
    inet_pton(AF_INET, ip, &address);
    uint64_t key = key_of(address.s_addr, htons(strtol(port, NULL, 10)));
    for (int i = 0; i < MAX_LISTENERS; i++)
        if (atomic_compare_exchange_strong(&listeners[i], &(uint64_t){0}, key))
            return i + 1;
    return 0;
}

void listeners_remove(int number) {
    if (number)
        listeners[number - 1] = 0;
}

/* Returns whether the descriptor is a listed socket, or a connection that one has accepted. */
static bool is_listed(int descriptor) {
    struct sockaddr_in own = {0};
    int type = 0;
    if (getsockname(descriptor, (struct sockaddr *)&own, &(socklen_t){sizeof own}) ||
        getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) ||
        own.sin_family != AF_INET || type != SOCK_STREAM || !own.sin_port)
        return false;
    for (int i = 0; i < MAX_LISTENERS; i++)
        if (listeners[i] == key_of(own.sin_addr.s_addr, own.sin_port) ||
            listeners[i] == key_of(INADDR_ANY, own.sin_port))
            return true;
    return false;
}

/* ZeroMQ does not tell which descriptors it has, so this looks at each one that is open. */
static void close_in_child(void) {
    bool has_any = false;
    for (int i = 0; i < MAX_LISTENERS; i++)
        has_any |= listeners[i] != 0;
    DIR *folder = has_any ? opendir("/proc/self/fd") : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (is_listed(descriptor))
            close(descriptor);
    }
    closedir(folder);
    for (int i = 0; i < MAX_LISTENERS; i++)
        listeners[i] = 0;
}

__attribute__((constructor)) static void register_fork_handler(void) {
    pthread_atfork(NULL, NULL, close_in_child);
}
