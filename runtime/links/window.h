/* Makes a stream of pieces whole, where ZeroMQ loses and reorders them when it connects again. The
 * caller does any locking.
 *
 * Pieces are numbered, and kept until they are acknowledged; a reader takes only the next. When
 * acknowledgements stop, the writer sends a probe, which travels behind all that it has sent. So an
 * answer that is short of the probe's number proves a loss, and it starts again from there, in a
 * new round. A slow network makes it repeat nothing. */
#pragma once

#include "runtime/links/frame.h"

#include <zmq.h>

enum { PIECE_BYTES = 1 << 20, WINDOW_CHUNKS = 64, WINDOW_BYTES = 16 * PIECE_BYTES };

/* What every piece starts with. Only data is numbered and kept. */
struct chunk_header {
    enum piece_kind { CHUNK_DATA, CHUNK_ACK, CHUNK_PROBE, CHUNK_PROBE_REPLY } kind;
    uint32_t round;        /* of a probe, and its answer */
    uint64_t number;       /* of data; or the next, as a probe and its answer have it */
    uint64_t acknowledged; /* how many have come the other way */
};

struct piece {
    struct chunk_header head;
    char bytes[PIECE_BYTES];
};

/* Both directions of one pair. It starts zeroed. */
struct window {
    struct kept_chunk {
        zmq_msg_t start, span;
    } kept[WINDOW_CHUNKS];
    uint64_t acknowledged, sent, made;
    size_t kept_bytes;
    uint32_t round;
    int quiet_ticks; /* since the last acknowledgement, with pieces kept */
    bool probe_due;

    uint64_t received, told;
    size_t bytes_to_acknowledge;
    struct chunk_header answer; /* if it is due */
};

bool window_is_full(const struct window *window);

/* Keeps a copy of the piece, with `size` of its bytes; or else the span, which it takes. */
rchan_status window_keep(struct window *window, struct piece *piece, size_t size,
                         struct frame_span span);

bool window_has_output(const struct window *window);

/* Sends one thing that is due, or else a note, which serves as a heartbeat. */
void window_send(struct window *window, void *dealer);

enum window_result { WINDOW_NEXT, WINDOW_NOTHING_NEW, WINDOW_JUNK };
enum window_result window_receive(struct window *window, const struct chunk_header *head,
                                   size_t size);

/* Call it several times a second while it returns true. */
bool window_tick(struct window *window);

void window_clear(struct window *window);
