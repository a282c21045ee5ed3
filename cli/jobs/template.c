#include "cli/jobs/template.h"

#include "cli/command.h"
#include "cli/jobs/code_check.h"
#include "cli/jobs/shell_check.h"
#include "cli/jobs/shell_line.h"
#include "common/buffer.h"

#define EACH_PLACEHOLDER(at, placeholder, word, dialect)                               \
    for (const char *(at) = placeholder_find(&(placeholder), word, word, dialect); at; \
         (at) = placeholder_find(&(placeholder), word, (at) + (placeholder).length, dialect))

struct template template_of(const char *const *words, enum dialect dialect, bool is_shell_line) {
    struct template template = {words, dialect, is_shell_line};
    struct placeholder placeholder;
    for (size_t i = 0; words[i]; i++) {
        EACH_PLACEHOLDER(at, placeholder, words[i], dialect) {
            template.has_placeholder = true;
            template.program_is_input |= !i && !is_shell_line && is_input(&placeholder);
            if ((size_t)abs(placeholder.column) <= template.columns_needed)
                continue;
            template.columns_needed = abs(placeholder.column);
            template.last_column = (struct span){at, placeholder.length};
        }
    }
    return template;
}

/* Turns the words that were written to the stream, each followed by a NUL, into an argv. It closes
 * the stream, and frees its text. */
static char **close_words(FILE *out, char **text, const size_t *size) {
    bool is_whole = close_stream(out);
    size_t count = 0;
    for (size_t i = 0; is_whole && i < *size; i++)
        count += !(*text)[i];
    char **words = is_whole ? calloc(1, (count + 1) * sizeof *words + *size) : NULL;
    char *at = words ? memcpy(words + count + 1, *text, *size) : NULL;
    for (size_t i = 0; at && i < count; i++, at += strlen(at) + 1)
        words[i] = at;
    free(*text);
    return words;
}

static void write_placeholder(FILE *out, const struct placeholder *placeholder,
                              const struct job_input *input) {
    if (!is_input(placeholder)) {
        fprintf(out, "%lld", placeholder_number(placeholder, input));
        return;
    }
    for (size_t i = 0; i < placeholder_count(placeholder, input); i++) {
        struct span text = placeholder_text(placeholder, input, i);
        if (i)
            fputc('\0', out);
        fwrite(text.bytes, 1, text.size, out);
    }
}

static void write_word(FILE *out, const char *word, enum dialect dialect,
                       const struct job_input *input) {
    struct placeholder placeholder;
    const char *rest = word;
    EACH_PLACEHOLDER(at, placeholder, word, dialect) {
        fwrite(rest, 1, at - rest, out);
        write_placeholder(out, &placeholder, input);
        rest = at + placeholder.length;
    }
    fwrite(rest, 1, strlen(rest) + 1, out);
}

char **template_expand(const struct template *template, const struct job_input *input) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = memory_stream_open(&text, &size);
    if (!out)
        return NULL;
    if (template->is_shell_line)
        shell_line_write(out, *template->words, input);
    for (size_t i = 0; !template->is_shell_line && template->words[i]; i++)
        write_word(out, template->words[i], template->dialect, input);
    if (!template->has_placeholder && !template->is_shell_line)
        write_word(out, PLACEHOLDER, template->dialect, input);
    return close_words(out, &text, &size);
}

/* Checking. */

static rchan_status check_columns(const char *word, enum dialect dialect) {
    struct placeholder placeholder;
    EACH_PLACEHOLDER(at, placeholder, word, dialect)
    if (placeholder.has_column && !placeholder.column)
        return rchan_fail("there is no column for %.*s, because columns are counted from 1",
                          placeholder.length, at);
    if (dialect == ALL_PLACEHOLDERS && strstr(word, "{=") && strstr(word, "=}"))
        return rchan_fail("'%s' has a Perl expression in {= =}, which only GNU parallel runs",
                          word);
    return RCHAN_OK;
}

/* The checks know only {}. So they are given the command of a job whose input is that text. */
static char **expand_for_check(const struct template *template) {
    struct placeholder placeholder;
    char *text = NULL;
    size_t size = 0;
    FILE *out = memory_stream_open(&text, &size);
    for (const char *const *word = template->words; out && *word; word++) {
        const char *rest = *word;
        EACH_PLACEHOLDER(at, placeholder, *word, template->dialect) {
            fprintf(out, "%.*s%s", (int)(at - rest), rest,
                    is_input(&placeholder) ? PLACEHOLDER : "1");
            rest = at + placeholder.length;
        }
        bool adds_input = template->is_shell_line && !template->has_placeholder;
        fprintf(out, "%s%s%c", rest, adds_input ? " " PLACEHOLDER : "", '\0');
    }
    if (out && !template->is_shell_line && !template->has_placeholder)
        fwrite(PLACEHOLDER, 1, sizeof PLACEHOLDER, out);
    return out ? close_words(out, &text, &size) : NULL;
}

/* An input that is added after such an end would be the name of a further command. */
static rchan_status check_line_end(const char *line) {
    const char *end = line + strlen(line);
    while (end > line && strchr(" \t", end[-1]))
        end--;
    if (end > line && strchr("\n;&|(", end[-1]) && (end - 1 == line || end[-2] != '\\'))
        return rchan_fail("an input after the end of this line could be run as code; say with {} "
                          "where it goes, or end the line with # {} if it is not needed");
    return RCHAN_OK;
}

rchan_status template_check(const struct template *template) {
    if (template->dialect == ONLY_EMPTY_BRACES)
        return check_scripts(template->words);
    if (!*template->words)
        return rchan_fail("there is no command");
    for (const char *const *word = template->words; *word; word++)
        TRY(check_columns(*word, template->dialect));
    if (template->is_shell_line && !template->has_placeholder)
        TRY(check_line_end(*template->words));
    char **words = expand_for_check(template);
    if (!words)
        return fail_memory();
    rchan_status status = template->is_shell_line ? check_shell_line(*words)
                                                  : check_map_command((const char *const *)words);
    free(words);
    return status;
}
