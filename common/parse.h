/* Parsers for the numbers, sizes and times that users write in flags and variables. They do not
 * depend on the locale, and any thread may call them. Each leaves *out alone when it fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads the decimal digits at the start of `text`, and returns what follows them. Returns NULL if
 * there are no digits, or if their value is above `highest`. */
const char *parse_digits(const char *text, uint64_t highest, uint64_t *out);

/* Works as parse_digits does, but moves *at past the digits, and returns whether it succeeded. */
bool parse_int(const char **at, int *out, int highest);

/* Works as parse_int does, for a range such as "5-9". A single number is a range of one. */
bool parse_range(const char **at, int *first, int *last, int highest);

/* Reads a whole number of bytes with an optional unit: B, K or KiB, M or MiB, G or GiB, in either
 * case. The units are powers of 1024. */
bool parse_size(const char *text, uint64_t *out);

/* Reads a time in seconds, such as "2.5", and gives it in milliseconds, for the caller to round. A
 * whole number of milliseconds is exact. The time must be at least 0, and below INT32_MAX ms. */
bool parse_seconds(const char *text, double *out_ms);
