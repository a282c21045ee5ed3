#include "loaders/base/file.h"

#include "loaders/base/support.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static rchan_status check_regular(const char *path, const struct stat *facts) {
    if (S_ISREG(facts->st_mode))
        return RCHAN_OK;
    return rchan_fail_with(RCHAN_IO, "%s is %s, not a regular file", path,
                           S_ISDIR(facts->st_mode) ? "a folder" : "a pipe or a device");
}

rchan_status file_open(struct file *file, const char *path, int flags) {
    struct stat facts;
    *file = (struct file){open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666), path};
    if (file->descriptor < 0 || fstat(file->descriptor, &facts))
        return fail_file(path, "open it");
    return check_regular(path, &facts);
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

rchan_status file_stamp(const struct file *file, struct stamp *out) {
    struct stat facts;
    if (fstat(file->descriptor, &facts))
        return fail_file(file->path, "read its size");
    uint64_t modified_ns = (uint64_t)facts.st_mtim.tv_sec * 1000000000 + facts.st_mtim.tv_nsec;
    *out = (struct stamp){facts.st_size, (int64_t)modified_ns};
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

/* A write past the limit on file size would raise a signal. */
static rchan_status reserve(const struct file *file, size_t size) {
    struct rlimit limit;
    if (size > INT64_MAX || (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur))
        errno = EFBIG;
    else if (!size || !fallocate(file->descriptor, 0, 0, (off_t)size) || errno == EOPNOTSUPP)
        return RCHAN_OK;
    return fail_file(file->path, "write it");
}

static rchan_status create(struct draft *draft) {
    FREE_AUTO char *copy = strdup(draft->target);
    const char *folder = copy ? dirname(copy) : NULL;
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0 || !folder ||
        !(draft->hidden_path = string_format("%s/.rchan-%016" PRIx64, folder, random)))
        return fail_allocation();
    int descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        descriptor = open(draft->hidden_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
        draft->is_named = descriptor >= 0;
    }
    if (descriptor < 0)
        return fail_file(draft->file.path, "create it");
    draft->file.descriptor = descriptor;
    snprintf(draft->alias, sizeof draft->alias, "/proc/%d/fd/%d", getpid(), descriptor);
    return RCHAN_OK;
}

rchan_status temp_file_open(struct draft *draft, const char *path, size_t size) {
    struct stat old;
    bool replaces = !stat(path, &old);
    *draft = (struct draft){.file = {-1, path}};
    if (replaces ? access(path, W_OK) : errno != ENOENT || !*path)
        return fail_file(path, "write it");
    if (!(draft->target = replaces ? realpath(path, NULL) : strdup(path)))
        return fail_file(path, "find it");
    if (path[strlen(path) - 1] == '/')
        return rchan_fail_with(RCHAN_IO, "%s is a folder, not a regular file", path);
    rchan_status status = replaces ? check_regular(path, &old) : RCHAN_OK;
    if (status || (status = create(draft)))
        return status;
    if (replaces)
        fchmod(draft->file.descriptor, (old.st_mode & ACCESSPERMS) | S_IWUSR);
    return reserve(&draft->file, size);
}

rchan_status temp_file_publish(struct draft *draft) {
    if (!draft->is_named)
        draft->is_named =
            !linkat(AT_FDCWD, draft->alias, AT_FDCWD, draft->hidden_path, AT_SYMLINK_FOLLOW);
    if (!draft->is_named || rename(draft->hidden_path, draft->target))
        return fail_file(draft->file.path, "create it");
    draft->is_named = false;
    return RCHAN_OK;
}

void temp_file_close(struct draft *draft) {
    if (!draft->target)
        return;
    if (draft->is_named)
        unlink(draft->hidden_path);
    file_close(&draft->file);
    free(draft->hidden_path);
    free(draft->target);
    *draft = (struct draft){0};
}
