/* This process's budget of descriptors. A link needs some for each new peer, and ZeroMQ aborts
 * if it has none to accept one with, so some must always be left. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Raises the soft limit, and fills any of stdin, stdout and stderr that is closed, or a socket of
 * ours would take its place. It also puts a few aside. */
void descriptor_budget_open(void);

size_t descriptor_limit(void);

/* Whether this one lies in the top of the range, which is kept for the links. */
bool descriptor_is_reserved(int descriptor);

/* Unless it is -1. */
void descriptor_close(int descriptor);

/* The rest is for the links, on any thread. */

/* Whether this many are free, once it has given up what it must of those put aside. */
bool descriptor_make_room(size_t wanted);

/* False if none is left. */
bool descriptor_release_spare(void);

/* These replace those that were given up: with any that are free, or only if there are plenty. */
void descriptor_fill_spares(void);
void descriptor_refill_spares_if_plenty(void);
