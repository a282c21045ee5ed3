/* A word with special characters is plainly a path if it passes all these checks:
 *
 *   - No earlier word is a known program that would run this one as code, as `sh -c` and `ssh` do.
 *   - The folder before its first {} exists.
 *   - The rest has no special characters, or only those that are common in the names of files. */
#include "cli/channels/placeholder.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define OPERATORS "\t\n;|&<>$`\""
#define SPECIAL " '()" OPERATORS

/* Whether the word names a program in the list, perhaps with a version, as in /bin/python3.11. */
static bool is_one_of(const char *word, const char *const *programs) {
    const char *slash = strrchr(word, '/');
    const char *name = slash ? slash + 1 : word;
    for (; *programs; programs++) {
        size_t length = strlen(*programs);
        if (!strncmp(name, *programs, length) &&
            !name[length + strspn(name + length, ".0123456789")])
            return true;
    }
    return false;
}

/* Whether the word is a flag such as -c, -ec, -e or --eval, which is often followed by code. */
static bool is_code_flag(const char *word) {
    if (!strncmp(word, "--", 2))
        return strstr(word, "command") || strstr(word, "eval") || strstr(word, "wrap");
    return *word == '-' && strpbrk(word, "ceE");
}

/* Whether the word at `index` is the first one after an interpreter's flags, one of which asks it
 * to run code. */
static bool is_script_of(const char *const *command, size_t interpreter, size_t index) {
    bool has_code_flag = false;
    for (size_t i = interpreter + 1; i < index; i++) {
        bool is_option_name = *command[i - 1] == '-' && strchr(command[i - 1], 'o'); /* -o name */
        if (*command[i] != '-' && !is_option_name)
            return false;
        has_code_flag |= is_code_flag(command[i]);
    }
    return has_code_flag;
}

/* Whether an unknown program may run the next word. That is so for -c or -qc, but not for tar's
 * -czf, nor for a long name such as -resize. */
static bool takes_code(const char *word) {
    size_t length = strlen(word);
    return is_code_flag(word) &&
           (word[1] == '-' || (length <= strlen("-qec") && strchr("ceE", word[length - 1])));
}

static bool is_run_as_code(const char *const *command, size_t index) {
    static const char *const interpreters[] = {"sh",   "bash",  "dash",    "ash",    "ksh",  "zsh",
                                               "csh",  "tcsh",  "fish",    "python", "perl", "ruby",
                                               "node", "julia", "Rscript", NULL};
    /* These give their words to a shell. */
    static const char *const runners[] = {"ssh",   "rsh",  "su",       "runuser",
                                          "watch", "tmux", "parallel", NULL};
    for (size_t i = 0; i < index; i++)
        if (is_one_of(command[i], runners) ||
            (is_one_of(command[i], interpreters) && is_script_of(command, i, index)))
            return true;
    return false;
}

/* Returns the type, such as S_IFDIR, of the file that the start of `path` names, or 0 if there is
 * no such file. */
static mode_t type_of(const char *path, size_t length) {
    char start[PATH_MAX];
    struct stat info;
    if (length >= sizeof start)
        return 0;
    snprintf(start, sizeof start, "%.*s", (int)length, path);
    return stat(start, &info) ? 0 : info.st_mode & S_IFMT;
}

static bool is_plain_path(const char *path, bool follows_code_flag) {
    const char *slash = memrchr(path, '/', strstr(path, PLACEHOLDER) - path);
    if (!slash || type_of(path, slash + 1 - path) != S_IFDIR)
        return false;
    const char *rest = slash + 1;
    if (!strpbrk(rest, SPECIAL))
        return true;
    /* "out/copy of {}" is a path, but "./shrink {}" and "/opt/shrink -o out/{}" are commands. */
    const char *blank = strchrnul(rest, ' ');
    const char *dash = strstr(blank, " -");
    bool has_arguments = strchr(blank, '/') || (dash && dash[2] != ' ');
    return !follows_code_flag && !has_arguments && !strpbrk(rest, OPERATORS) &&
           type_of(path, blank - path) != S_IFREG;
}

/* Returns the length of a start such as "--out=", "of=" or "-o", which may come before a path. */
static size_t option_length(const char *word) {
    size_t length = strcspn(word, "=/{" SPECIAL);
    if (word[length] == '=')
        return length + 1;
    return *word == '-' && length >= 2 ? 2 : 0;
}

const char *find_unsafe_word(const char *const *command) {
    for (size_t i = 0; command[i]; i++) {
        const char *word = command[i];
        if (!strstr(word, PLACEHOLDER) || !strpbrk(word, SPECIAL))
            continue;
        bool follows_code_flag = i && takes_code(command[i - 1]);
        if (is_run_as_code(command, i) ||
            !(is_plain_path(word, follows_code_flag) ||
              is_plain_path(word + option_length(word), follows_code_flag)))
            return word;
    }
    return NULL;
}
