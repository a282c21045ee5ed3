#include "runtime/base/identity.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

void host_name(char *out, size_t capacity) {
    struct utsname system = {0};
    const char *chosen = getenv("RCHAN_HOSTNAME");
    uname(&system);
    snprintf(out, capacity, "%s", chosen && *chosen ? chosen : system.nodename);
}

static uintmax_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) ? 0 : status.st_ino;
}

static uint64_t checksum(const char *text) { return crc32_z(0, (const Bytef *)text, strlen(text)); }

uint64_t machine_key(void) {
    char boot[64] = "";
    char place[512];
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, boot, sizeof boot - 1) < 0)
            boot[0] = '\0';
        close(file);
    }
    int length = snprintf(place, sizeof place, "%ju %ju %u ", inode_of("/proc/self/ns/net"),
                          inode_of("/proc/self/ns/pid"), geteuid());
    host_name(place + length, sizeof place - length);
    return checksum(boot) << 32 | checksum(place);
}

struct build_ids {
    uint32_t key;
    int objects;
};

static void add_build_id(struct build_ids *build_ids, const char *at, const char *end) {
    for (ElfW(Nhdr) note; at + sizeof note <= end;) {
        memcpy(&note, at, sizeof note);
        const char *content = at + sizeof note + roundup((size_t)note.n_namesz, 4);
        at = content + roundup((size_t)note.n_descsz, 4);
        if (note.n_type == NT_GNU_BUILD_ID && at <= end)
            build_ids->key = crc32(build_ids->key, (const Bytef *)content, note.n_descsz);
    }
}

/* Adds the build id of two loaded objects: the first, which is the executable, and the one that
 * contains this function, which is the library. */
static int visit(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct build_ids *build_ids = context;
    const ElfW(Phdr) *end = object->dlpi_phdr + object->dlpi_phnum;
    bool is_wanted = !build_ids->objects++;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < end; part++)
        is_wanted |= part->p_type == PT_LOAD &&
                     (uintptr_t)visit - object->dlpi_addr - part->p_vaddr < part->p_memsz;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; is_wanted && part < end; part++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
        const char *start = (const char *)(object->dlpi_addr + part->p_vaddr);
        if (part->p_type == PT_NOTE)
            add_build_id(build_ids, start, start + part->p_memsz);
    }
    return 0;
}

uint32_t build_key(void) {
    struct build_ids build_ids = {0};
    dl_iterate_phdr(visit, &build_ids);
    return build_ids.key;
}
