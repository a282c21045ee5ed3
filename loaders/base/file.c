/* File helpers: complete reads and writes, temporary files and file system names; see file.h. */
#include "loaders/base/file.h"

#include "common/writes.h"
#include "loaders/base/support.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static rchan_status check_regular(const char *path, const struct stat *info) {
    if (S_ISREG(info->st_mode))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO, "%s is %s, not a regular file", path,
                           S_ISDIR(info->st_mode) ? "a folder" : "a pipe or a device");
}

rchan_status file_open(struct file *file, const char *path, int flags) {
    struct stat info;
    *file = (struct file){open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666), path};
    if (file->descriptor < 0 || fstat(file->descriptor, &info))
        return fail_file(path, "open it");
    return check_regular(path, &info);
}

void file_close(struct file *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

int file_reopen_direct(const struct file *file) {
    char alias[32];
    snprintf(alias, sizeof alias, "/proc/self/fd/%d", file->descriptor);
    return open(alias, O_RDONLY | O_DIRECT | O_CLOEXEC);
}

struct stamp stamp_of(const struct stat *info) {
    uint64_t modified_ns = (uint64_t)info->st_mtim.tv_sec * 1000000000 + info->st_mtim.tv_nsec;
    return (struct stamp){info->st_size, (int64_t)modified_ns};
}

rchan_status file_stamp(const struct file *file, struct stamp *out) {
    struct stat info;
    if (fstat(file->descriptor, &info))
        return fail_file(file->path, "read its size");
    *out = stamp_of(&info);
    return RCHAN_OK;
}

rchan_status fail_shrank(const char *path) {
    return rchan_fail_with(RCHAN_IO, "%s: it shrank while it was being read", path);
}

rchan_status file_read(const struct file *file, void *to, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t moved =
            pread(file->descriptor, (char *)to + done, size - done, (off_t)(offset + done));
        if (moved == 0)
            return fail_shrank(file->path);
        if (moved < 0 && errno != EINTR)
            return fail_file(file->path, "read it");
        done += MAX(moved, 0);
    }
    return RCHAN_OK;
}

rchan_status file_write(const struct file *file, const void *from, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t moved = pwrite(file->descriptor, (const char *)from + done, size - done,
                               (off_t)(offset + done));
        if (moved < 0 && errno != EINTR)
            return fail_file(file->path, "write it");
        done += MAX(moved, 0);
    }
    return RCHAN_OK;
}

/* Allocates the file's disk space, so that a full disk is reported before any work is done. The
 * limit on file size is checked first, because exceeding it would raise SIGXFSZ. */
static rchan_status reserve(const struct file *file, size_t size) {
    struct rlimit limit;
    if (size > INT64_MAX || (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur))
        errno = EFBIG;
    else if (!size || !fallocate(file->descriptor, 0, 0, (off_t)size) || errno == EOPNOTSUPP)
        return RCHAN_OK;
    return fail_file(file->path, "write it");
}

static rchan_status create(struct temp_file *temp) {
    FREE_AUTO char *copy = strdup(temp->target);
    const char *folder = copy ? dirname(copy) : NULL;
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0 || !folder)
        return fail_memory();
    temp->hidden_path = string_format("%s/.rchan-%016" PRIx64, folder, random);
    if (!temp->hidden_path)
        return fail_memory();
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        descriptor = open(temp->hidden_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
        temp->is_named = descriptor >= 0;
    }
    if (descriptor < 0)
        return fail_file(temp->file.path, "create it");
    temp->file.descriptor = descriptor;
    snprintf(temp->alias, sizeof temp->alias, "/proc/%d/fd/%d", getpid(), descriptor);
    return RCHAN_OK;
}

rchan_status temp_file_open(struct temp_file *temp, const char *path, size_t size) {
    struct stat old;
    bool replaces = !stat(path, &old);
    *temp = (struct temp_file){.file = {-1, path}};
    if (replaces ? access(path, W_OK) : errno != ENOENT || !*path)
        return fail_file(path, "write it");
    temp->target = replaces ? realpath(path, NULL) : strdup(path);
    if (!temp->target)
        return fail_file(path, "find it");
    if (path[strlen(path) - 1] == '/')
        return rchan_fail_with(RCHAN_IO, "%s is a folder, not a regular file", path);
    if (replaces)
        TRY(check_regular(path, &old));
    TRY(create(temp));
    if (replaces)
        fchmod(temp->file.descriptor, (old.st_mode & ACCESSPERMS) | S_IWUSR);
    return reserve(&temp->file, size);
}

/* linkat cannot replace a file, so the file first gets its hidden name and is then renamed. */
rchan_status temp_file_publish(struct temp_file *temp) {
    if (!writes_have_arrived(temp->file.descriptor))
        return fail_file(temp->file.path, "write it");
    if (!temp->is_named)
        temp->is_named =
            !linkat(AT_FDCWD, temp->alias, AT_FDCWD, temp->hidden_path, AT_SYMLINK_FOLLOW);
    if (!temp->is_named || rename(temp->hidden_path, temp->target))
        return fail_file(temp->file.path, "create it");
    temp->is_named = false;
    return RCHAN_OK;
}

void temp_file_close(struct temp_file *temp) {
    if (!temp->target)
        return;
    if (temp->is_named)
        unlink(temp->hidden_path);
    file_close(&temp->file);
    free(temp->hidden_path);
    free(temp->target);
    *temp = (struct temp_file){0};
}

/* The magic numbers are written out because the kernel's headers lack those of file systems such as
 * Lustre and ZFS. */
static const struct {
    uint32_t magic;
    const char *name;
} known[] = {
    {0xef53, "ext4"},       {0x58465342, "xfs"},    {0x9123683e, "btrfs"},   {0x2fc12fc1, "zfs"},
    {0x01021994, "tmpfs"},  {0x858458f6, "ramfs"},  {0x794c7630, "overlay"}, {0x65735546, "fuse"},
    {0x6969, "nfs"},        {0x0bd00bd0, "lustre"}, {0x47504653, "gpfs"},    {0x19830326, "beegfs"},
    {0x18031977, "wekafs"}, {0x00c36400, "ceph"},   {0x01021997, "9p"},      {0xfe534d42, "smb"},
};

struct filesystem filesystem_of(int descriptor) {
    struct filesystem out = {"unknown"};
    struct statfs info;
    if (fstatfs(descriptor, &info))
        return out;
    snprintf(out.name, sizeof out.name, "0x%x", (unsigned)info.f_type);
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].magic == (uint32_t)info.f_type)
            stpcpy(out.name, known[i].name);
    return out;
}
