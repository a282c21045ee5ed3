#include "runtime/links/window.h"

#include "runtime/base/error.h"
#include "runtime/links/sockets.h"

#include <stdatomic.h>
#include <sys/param.h>

/* If no data is going the other way to carry it, an acknowledgement is sent on its own after each
 * quarter of a window. */
enum { ACK_FRACTION = 4, TICKS_PER_PROBE = 4 };

static struct kept_chunk *kept_at(struct window *window, uint64_t number) {
    return &window->kept[number % WINDOW_CHUNKS];
}

static size_t size_of(const struct kept_chunk *kept) {
    return zmq_msg_size(&kept->start) + zmq_msg_size(&kept->span);
}

/* Every new header acknowledges all that has been received so far. */
static struct chunk_header with_acknowledgement(struct window *window, struct chunk_header header) {
    header.acknowledged = window->acknowledgement_sent = window->received;
    window->bytes_to_acknowledge = 0;
    return header;
}

bool window_is_full(const struct window *window) {
    return window->created - window->acknowledged == WINDOW_CHUNKS ||
           window->kept_bytes >= WINDOW_BYTES;
}

/* ZeroMQ may release a span's handle on one of its own threads. Nothing reads this counter: it
 * exists so that ThreadSanitizer, which cannot see ZeroMQ's synchronization, sees the handle being
 * passed on. */
static atomic_size_t handles_in_zmq;

static void release_span(void *bytes, void *handle) {
    (void)bytes;
    handles_in_zmq--;
    rchan_release(handle);
}

rchan_status window_keep(struct window *window, struct chunk *chunk, size_t size,
                         struct frame_span span) {
    struct kept_chunk *kept = kept_at(window, window->created);
    chunk->header =
        with_acknowledgement(window, (struct chunk_header){CHUNK_DATA, .number = window->created});
    handles_in_zmq += span.size > 0;
    if (span.size ? zmq_msg_init_data(&kept->span, span.bytes, span.size, release_span, span.handle)
                  : zmq_msg_init(&kept->span)) {
        rchan_release(span.handle);
        return fail_memory();
    }
    if (zmq_msg_init_size(&kept->start, sizeof chunk->header + size)) {
        zmq_msg_close(&kept->span);
        return fail_memory();
    }
    memcpy(zmq_msg_data(&kept->start), chunk, sizeof chunk->header + size);
    window->kept_bytes += size_of(kept);
    window->created++;
    return RCHAN_OK;
}

bool window_has_output(const struct window *window) {
    return window->sent < window->created || window->probe_due || window->probe_reply.kind ||
           window->received - window->acknowledgement_sent >= WINDOW_CHUNKS / ACK_FRACTION ||
           window->bytes_to_acknowledge >= WINDOW_BYTES / ACK_FRACTION;
}

/* Sends a part and also keeps it. zmq_msg_copy shares the buffer by reference count, and does not
 * copy the data. */
static bool send_shared(void *dealer, zmq_msg_t *part, bool has_more) {
    zmq_msg_t same;
    zmq_msg_init(&same);
    return !zmq_msg_copy(&same, part) && socket_send(dealer, &same, has_more);
}

/* A failure to send is ignored. The chunk then counts as lost, and a probe recovers it. */
void window_send(struct window *window, void *dealer) {
    struct chunk_header header = {CHUNK_ACK};
    if (window->probe_reply.kind) {
        header = window->probe_reply;
        window->probe_reply = (struct chunk_header){0};
    } else if (window->sent < window->created) {
        struct kept_chunk *kept = kept_at(window, window->sent++);
        bool has_span = zmq_msg_size(&kept->span);
        if (send_shared(dealer, &kept->start, has_span) && has_span)
            send_shared(dealer, &kept->span, false);
        return;
    } else if (window->probe_due) {
        header = (struct chunk_header){CHUNK_PROBE, window->round, window->sent};
        window->probe_due = false;
    }
    header = with_acknowledgement(window, header);
    socket_send_bytes(dealer, &header, sizeof header, false);
}

static void free_acknowledged(struct window *window, uint64_t number) {
    while (window->acknowledged < number) {
        struct kept_chunk *kept = kept_at(window, window->acknowledged++);
        window->kept_bytes -= size_of(kept);
        zmq_msg_close(&kept->start);
        zmq_msg_close(&kept->span);
        window->quiet_ticks = 0;
    }
    window->sent = MAX(window->sent, number);
}

enum window_result window_receive(struct window *window, const struct chunk_header *header,
                                  size_t size) {
    if ((unsigned)header->kind > CHUNK_PROBE_REPLY || header->acknowledged > window->created)
        return WINDOW_JUNK;
    free_acknowledged(window, header->acknowledged);
    if (header->kind == CHUNK_PROBE)
        window->probe_reply =
            (struct chunk_header){CHUNK_PROBE_REPLY, header->round, header->number};
    if (header->kind == CHUNK_PROBE_REPLY && header->round == window->round &&
        window->acknowledged < header->number) {
        window->sent = window->acknowledged;
        window->round++;
    }
    if (header->kind != CHUNK_DATA || header->number != window->received)
        return WINDOW_NOTHING_NEW;
    window->received++;
    window->bytes_to_acknowledge += size;
    return WINDOW_NEXT;
}

bool window_tick(struct window *window) {
    bool is_waiting = window->acknowledged < window->created;
    if (is_waiting && window->quiet_ticks++ % TICKS_PER_PROBE == 1)
        window->probe_due = true;
    return is_waiting;
}

void window_clear(struct window *window) { free_acknowledged(window, window->created); }
