#include "cli/table.h"

#include "cli/command.h"
#include "common/buffer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_COLUMNS = 12, GAP = 2 };
enum { MAX_WIDTH = 48 }; /* A wider cell is printed whole, but does not widen its column further. */

void table_open(struct table *table, const char *headings) {
    *table = (struct table){.columns = 1};
    table->cell = memory_stream_open(&table->text, &table->size);
    if (!table->cell)
        exit(exit_status(fail_memory()));
    for (; *headings; headings++) {
        table->columns += *headings == ' ';
        fputc(*headings == ' ' ? '\0' : *headings, table->cell);
    }
    table_next_cell(table);
}

void table_next_cell(struct table *table) { fputc('\0', table->cell); }

void table_cell(struct table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(table->cell, format, arguments);
    va_end(arguments);
    table_next_cell(table);
}

/* Counts UTF-8 characters. An empty cell is one wide, because it is printed as "-". */
static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return MAX(width, 1);
}

void table_close(struct table *table, FILE *out) {
    int widths[MAX_COLUMNS] = {0};
    size_t count = 0;
    if (fclose(table->cell))
        exit(exit_status(fail_memory()));
    const char *end = table->text + table->size;
    for (const char *at = table->text; at < end; at += strlen(at) + 1, count++)
        widths[count % table->columns] =
            MAX(widths[count % table->columns], MIN(width_of(at), MAX_WIDTH));
    const char *at = table->text;
    for (size_t i = 0; count > table->columns && i < count; i++, at += strlen(at) + 1) {
        print_sanitized(out, *at ? at : "-");
        if ((i + 1) % table->columns)
            fprintf(out, "%*s", GAP + MAX(widths[i % table->columns] - width_of(at), 0), "");
        else
            fputs(i + 1 < count ? "\n" : "\n\n", out);
    }
    free(table->text);
}
