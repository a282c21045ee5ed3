/* For `rchan work`, a word with special characters is plainly a path if it passes all these checks:
 *
 *   - No earlier word is a known program that would run this one as code, as `sh -c` and `ssh` do.
 *   - The folder before its first {} exists.
 *   - The rest has no special characters, or only those that are common in the names of files,
 *     and does not read as a program with its arguments. */
#include "cli/jobs/code_check.h"

#include "common/try.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define OPERATORS "\t\n;|&<>$`\""
#define SPECIAL " '()" OPERATORS

static const char *const interpreters[] = {"sh",   "bash",  "dash",    "ash",    "ksh",  "zsh",
                                           "csh",  "tcsh",  "fish",    "python", "perl", "ruby",
                                           "node", "julia", "Rscript", NULL};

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

/* Returns the mode of the file that the start of `path` names, or 0 if there is no such file. */
static mode_t mode_of(const char *path, size_t length) {
    char start[PATH_MAX];
    struct stat info;
    if (length >= sizeof start)
        return 0;
    snprintf(start, sizeof start, "%.*s", (int)length, path);
    return stat(start, &info) ? 0 : info.st_mode;
}

static bool is_executable(mode_t mode) {
    return S_ISREG(mode) && mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

/* These start no other program. */
static const char *const data_tools[] = {"cp",      "mv",     "ln",   "ls",     "cat",
                                         "diff",    "grep",   "echo", "printf", "mkdir",
                                         "convert", "magick", NULL};

/* Any program may start the one that a later word names, as `timeout 5 ssh` does. So a word is
 * surely data only if the command is known to start none, or if it is the path of other data. */
static bool is_data(const char *const *command, size_t index) {
    const char *word = command[index];
    mode_t mode = strchr(word, '/') ? mode_of(word, strlen(word)) : 0;
    return is_one_of(command[0], data_tools) || (mode && !is_executable(mode));
}

static rchan_status check_earlier_words(const char *const *command, size_t index) {
    static const char *const runners[] = {"ssh",   "rsh",  "su",       "runuser",
                                          "watch", "tmux", "parallel", NULL};
    for (size_t i = 0; i < index; i++) {
        if (is_data(command, i))
            continue;
        if (is_one_of(command[i], runners))
            return rchan_fail("it follows '%s', and that program gives its words to a shell%s",
                              command[i], i ? " (if a file is meant, start it with ./)" : "");
        if (is_one_of(command[i], interpreters) && is_script_of(command, i, index))
            return rchan_fail("it is the script of '%s'", command[i]);
    }
    return RCHAN_OK;
}

/* An & inside a name, as in R&D, is not taken for an operator. */
static const char *find_operator(const char *name) {
    const char *at = strpbrk(name, OPERATORS);
    while (at && *at == '&' && at > name && isalnum((uint8_t)at[-1]) && isalnum((uint8_t)at[1]))
        at = strpbrk(at + 1, OPERATORS);
    return at;
}

/* "copy of {}/a" and "{}/sub dir/a" are parts of paths. But "shrink -o {}", "shrink {} out/a" and
 * "{}/shrink ./a" have arguments. */
static bool has_arguments(const char *name) {
    const char *blank = strchrnul(name, ' ');
    const char *item = strstr(name, PLACEHOLDER);
    const char *dash = strstr(blank, " -");
    return (dash && dash[2] != ' ') || strstr(blank, " /") || strstr(blank, " ./") ||
           strstr(blank, " ../") || (blank < item && strchr(strchrnul(item, ' '), '/'));
}

/* `code_flag` is the word before this one if that may be followed by code, and otherwise NULL. */
static rchan_status check_path(const char *path, const char *code_flag) {
    const char *slash = memrchr(path, '/', strstr(path, PLACEHOLDER) - path);
    if (!slash)
        return rchan_fail("it has no folder, so it may be a command (if it is a file's name, start "
                          "it with ./)");
    const char *name = slash + 1;
    if (!S_ISDIR(mode_of(path, name - path)))
        return rchan_fail("it is no path, because there is no folder '%.*s'", (int)(name - path),
                          path);
    const char *special = strpbrk(name, SPECIAL);
    if (!special)
        return RCHAN_OK;
    if (code_flag)
        return rchan_fail("it follows %s, which is often followed by code", code_flag);
    if (find_operator(name))
        return rchan_fail("it has the shell's operator '%c'", *find_operator(name));
    if (has_arguments(name))
        return rchan_fail("it looks like a command with arguments");
    const char *const ends[] = {special, strchrnul(name, ' ')};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++)
        if (is_executable(mode_of(path, ends[i] - path)))
            return rchan_fail("it starts with the program '%.*s'", (int)(ends[i] - path), path);
    return RCHAN_OK;
}

/* Returns the length of a start such as "--out=", "of=" or "-o", which may come before a path. */
static size_t option_length(const char *word) {
    size_t length = strcspn(word, "=/{" SPECIAL);
    if (word[length] == '=')
        return length + 1;
    return *word == '-' && length >= 2 ? 2 : 0;
}

/* Returns the length of a start such as "png:". Any other name before a colon may be a host's, and
 * scp and rsync can give the rest of such a word to that host's shell. */
static size_t format_length(const char *word) {
    static const char *const formats[] = {
        "png:", "png8:", "png24:", "png32:", "jpg:", "jpeg:", "gif:", "tif:",  "tiff:", "webp:",
        "bmp:", "avif:", "heic:",  "pdf:",   "svg:", "ppm:",  "rgb:", "gray:", "file:", NULL};
    for (const char *const *format = formats; *format; format++)
        if (!strncasecmp(word, *format, strlen(*format)))
            return strlen(*format);
    return 0;
}

static rchan_status check_word(const char *const *command, size_t index) {
    const char *word = command[index];
    const char *code_flag = index && takes_code(command[index - 1]) ? command[index - 1] : NULL;
    TRY(check_earlier_words(command, index));
    if (!check_path(word, code_flag))
        return RCHAN_OK;
    word += option_length(word);
    return check_path(word + format_length(word), code_flag);
}

/* Adds the way out to the reason that is in this thread's error. */
static rchan_status refuse_word(const char *word) {
    return rchan_fail("an input in place of the {} in '%s' could be run as code: %s; give a script "
                      "the input as an argument, as in sh -c '... \"$1\"' sh {}, and write other "
                      "braces as { }",
                      word, rchan_error());
}

/* echo prints any word, and so does printf after its format. */
static bool is_printed(const char *const *command, size_t index) {
    return (index > 0 && is_one_of(*command, (const char *const[]){"echo", NULL})) ||
           (index > 1 && is_one_of(*command, (const char *const[]){"printf", NULL}));
}

rchan_status check_scripts(const char *const *command) {
    for (size_t i = 0; command[i]; i++)
        if (strstr(command[i], PLACEHOLDER) && strpbrk(command[i], SPECIAL) &&
            !is_printed(command, i) && check_word(command, i))
            return refuse_word(command[i]);
    return RCHAN_OK;
}

/* Returns the index of the first word that ssh would give to the remote shell. */
static size_t remote_command_index(const char *const *command) {
    size_t i = 1;
    for (bool has_host = false; command[i] && (*command[i] == '-' || !has_host); i++) {
        const char *letter = strpbrk(command[i], "BbcDEeFIiJLlmOoPpQRSWw"); /* takes a value */
        if (*command[i] != '-')
            has_host = true;
        else if (letter && !letter[1] && command[i + 1])
            i++;
    }
    return i;
}

/* Returns 0 if the program is in a file. */
static size_t awk_program_index(const char *const *command) {
    size_t i = 1;
    for (; command[i] && *command[i] == '-'; i++) {
        if (command[i][1] == 'f')
            return 0;
        i += (!strcmp(command[i], "-v") || !strcmp(command[i], "-F")) && command[i + 1];
    }
    return i;
}

/* Checks the word at `index` as an argument of the program that is the command's first word. */
static rchan_status check_argument(const char *const *command, size_t index) {
    static const char *const evaluators[] = {"eval", "trap", "watch", NULL};
    if (is_one_of(*command, evaluators))
        return rchan_fail("'%s' evaluates its words", *command);
    if (is_one_of(*command, (const char *const[]){"ssh", NULL}) &&
        index >= remote_command_index(command))
        return rchan_fail("ssh gives it to a shell (--hosts runs jobs on other hosts)");
    if (is_one_of(*command, (const char *const[]){"awk", "gawk", "mawk", NULL}) &&
        index == awk_program_index(command))
        return rchan_fail("it is the program of awk, which takes a value as -v name={}");
    /* A script that is nothing but the input is how a user asks to run a list of commands. */
    if (is_one_of(*command, interpreters) && is_script_of(command, 0, index) &&
        is_code_flag(command[index - 1]) && strcmp(command[index], PLACEHOLDER) != 0)
        return rchan_fail("it is the script of '%s'", *command);
    return RCHAN_OK;
}

/* Whether the program starts another, which one of its later words names. */
static bool is_wrapper(const char *word) {
    static const char *const wrappers[] = {
        "env",    "timeout",   "time",        "nice",    "ionice", "nohup", "setsid",
        "stdbuf", "flock",     "taskset",     "numactl", "sudo",   "xargs", "find",
        "exec",   "command",   "builtin",     "srun",    "mpirun", "conda", "uv",
        "docker", "apptainer", "singularity", NULL};
    return is_one_of(word, wrappers);
}

/* Unlike check_scripts, this takes a word with blanks, such as a title or JSON, to be data unless
 * the words before it suggest code. */
static rchan_status check_map_word(const char *const *command, size_t index) {
    for (size_t program = 0; program < index && (!program || is_wrapper(*command)); program++)
        TRY(check_argument(command + program, index - program));
    if (!index || !strpbrk(command[index], SPECIAL) || is_one_of(*command, data_tools) ||
        is_one_of(*command, (const char *const[]){"sed", "jq", NULL}))
        return RCHAN_OK;
    TRY(check_earlier_words(command, index));
    if (takes_code(command[index - 1]) && check_word(command, index))
        return rchan_fail("it follows %s, which is often followed by code", command[index - 1]);
    return RCHAN_OK;
}

rchan_status check_map_command(const char *const *command) {
    for (size_t i = 0; command[i]; i++)
        if (strstr(command[i], PLACEHOLDER) && check_map_word(command, i))
            return refuse_word(command[i]);
    return RCHAN_OK;
}
