/* Reliable, ordered delivery of chunks over ZeroMQ, which loses or reorders the messages in transit
 * when it reconnects. The protocol is go-back-N. The caller does any locking.
 *
 *   1. The sender numbers each data chunk, and keeps it until it is acknowledged.
 *   2. The receiver accepts only the next number, and discards any other data chunk. Every chunk
 *      that it sends back says how many it has accepted.
 *   3. If acknowledgements stop, the sender sends a probe that says how many chunks it has sent.
 *      The probe travels behind those chunks, and the receiver replies to it.
 *   4. A reply that acknowledges fewer chunks than that proves a loss. The sender then starts a new
 *      round, and sends again from the first chunk that is not acknowledged.
 *
 * Only a reply causes resending, and a timeout never does, so nothing is repeated on a network that
 * is merely slow. */
#pragma once

#include "runtime/links/frame.h"

#include <zmq.h>

enum { CHUNK_BYTES = 1 << 20, WINDOW_CHUNKS = 64, WINDOW_BYTES = 16 * CHUNK_BYTES };

/* The start of every chunk. Only a data chunk has bytes after it. */
struct chunk_header {
    enum chunk_kind { CHUNK_DATA, CHUNK_ACK, CHUNK_PROBE, CHUNK_PROBE_REPLY } kind;
    uint32_t round;        /* in a probe and its reply: a reply from an earlier round is ignored */
    uint64_t number;       /* in data: its number; in a probe and its reply: the count sent */
    uint64_t acknowledged; /* how many data chunks the sender of this one has accepted */
};

struct chunk {
    struct chunk_header header;
    char bytes[CHUNK_BYTES];
};

/* The state of both directions between this process and one peer. It starts zeroed. */
struct window {
    /* Sending. The counts are of data chunks, and acknowledged <= sent <= created. */
    struct kept_chunk {
        zmq_msg_t start; /* the header, and any bytes that were copied */
        zmq_msg_t span;  /* bytes that are sent in place, or empty */
    } kept[WINDOW_CHUNKS];
    uint64_t acknowledged, sent, created;
    size_t kept_bytes;
    uint32_t round;
    int quiet_ticks; /* ticks spent waiting since the last acknowledgement */
    bool probe_due;

    /* Receiving. */
    uint64_t received;
    uint64_t acknowledgement_sent;   /* the value of `received` that was last acknowledged */
    size_t bytes_to_acknowledge;     /* received since then */
    struct chunk_header probe_reply; /* the reply that is due, or zeroed */
};

bool window_is_full(const struct window *window);

/* Adds a data chunk to a window that is not full. Its content is either a copy of the first `size`
 * bytes of `chunk`, or the span, whose handle the window takes. */
rchan_status window_keep(struct window *window, struct chunk *chunk, size_t size,
                         struct frame_span span);

/* Returns whether a data chunk, a probe, a reply or an acknowledgement is waiting to be sent. */
bool window_has_output(const struct window *window);

/* Sends one chunk. If nothing else is waiting, that is an acknowledgement, which also serves as a
 * heartbeat. */
void window_send(struct window *window, void *dealer);

/* Handles the header of a chunk that arrived with `size` bytes of data. The caller parses those
 * bytes only after WINDOW_NEXT. WINDOW_JUNK means that the header is invalid. */
enum window_result { WINDOW_NEXT, WINDOW_NOTHING_NEW, WINDOW_JUNK };
enum window_result window_receive(struct window *window, const struct chunk_header *header,
                                  size_t size);

/* Schedules probes. Returns true while chunks are unacknowledged, and must then be called several
 * times a second. */
bool window_tick(struct window *window);

/* Frees the chunks that are still kept. */
void window_clear(struct window *window);
