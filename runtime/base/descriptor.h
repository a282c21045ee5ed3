/* This process's budget of descriptors. ZeroMQ aborts if it cannot accept a connection, so some
 * must always be left for the links. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Raises the soft limit, and fills any of stdin, stdout and stderr that is closed, or a socket of
 * ours would take its place. */
void descriptor_budget_open(void);

size_t descriptor_limit(void);

/* Whether this one lies in the top of the range, which is kept for the links. */
bool descriptor_is_reserved(int descriptor);
