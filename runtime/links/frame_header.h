/* The header of a frame: all of a message but the bytes of its values and arrays. */
#pragma once

#include "runtime/links/frame.h"

/* Whether an array goes by descriptor, once store_share has settled that. */
bool lends(const struct descriptor_hooks *hooks, const rchan_array *array);

/* Appends the header. False when out of memory. */
bool frame_header_write(msgpack_sbuffer *out, const struct message *message,
                        const struct descriptor_hooks *hooks);

/* Makes the message, with room for the bytes that follow. */
rchan_status read_header(struct message **out, const char *bytes, size_t size,
                               const struct descriptor_hooks *hooks);

#define fail_frame() rchan_fail_with(RCHAN_IO, "a peer sent bytes that are not a frame")
