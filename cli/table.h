/* Prints text in aligned columns. Cells may hold names that users chose, so control characters in
 * them are replaced, and cannot drive the terminal. */
#pragma once

#include "common/text.h"

#include <stdio.h>

/* Cells are filled from left to right, and row by row. They are kept in memory until table_close,
 * when the columns' widths are known. */
struct table {
    FILE *cell; /* what is written to this stream is added to the current cell */
    char *text; /* all the cells so far, each followed by a NUL */
    size_t size, columns;
};

/* `headings` has one word for each column, separated by spaces. Exits if there is no memory. */
void table_open(struct table *table, const char *headings);

/* Adds text to the current cell, and then moves to the next. */
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

void table_next_cell(struct table *table);

/* Prints the table and a blank line, and frees the table. A table with no rows prints nothing.
 * Exits if there was no memory for a cell. */
void table_close(struct table *table, FILE *out);
