#include "runtime/links/window.h"

#include "runtime/base/error.h"
#include "runtime/links/sockets.h"

#include <stdatomic.h>
#include <sys/param.h>

/* With nothing going the other way, an acknowledgement is sent for each quarter of a window. */
enum { ACK_FRACTION = 4, TICKS_PER_PROBE = 4 };

static struct kept_chunk *kept_at(struct window *window, uint64_t number) {
    return &window->kept[number % WINDOW_CHUNKS];
}

static size_t size_of(const struct kept_chunk *kept) {
    return zmq_msg_size(&kept->start) + zmq_msg_size(&kept->span);
}

/* Whatever leaves carries an acknowledgement. */
static struct chunk_header with_acknowledgement(struct window *window, struct chunk_header head) {
    head.acknowledged = window->told = window->received;
    window->bytes_to_acknowledge = 0;
    return head;
}

bool window_is_full(const struct window *window) {
    return window->made - window->acknowledged == WINDOW_CHUNKS ||
           window->kept_bytes >= WINDOW_BYTES;
}

/* A keeper may be released on one of ZeroMQ's threads. This shows ThreadSanitizer the hand-over. */
static atomic_size_t handles_in_zmq;

static void release_span(void *bytes, void *keeper) {
    (void)bytes;
    handles_in_zmq--;
    rchan_release(keeper);
}

rchan_status window_keep(struct window *window, struct piece *piece, size_t size,
                         struct frame_span span) {
    struct kept_chunk *kept = kept_at(window, window->made);
    piece->head = with_acknowledgement(window, (struct chunk_header){CHUNK_DATA, .number = window->made});
    handles_in_zmq += span.size > 0;
    if (span.size
            ? zmq_msg_init_data(&kept->span, span.bytes, span.size, release_span, span.keeper)
            : zmq_msg_init(&kept->span)) {
        rchan_release(span.keeper);
        return fail_memory();
    }
    if (zmq_msg_init_size(&kept->start, sizeof piece->head + size)) {
        zmq_msg_close(&kept->span);
        return fail_memory();
    }
    memcpy(zmq_msg_data(&kept->start), piece, sizeof piece->head + size);
    window->kept_bytes += size_of(kept);
    window->made++;
    return RCHAN_OK;
}

bool window_has_output(const struct window *window) {
    return window->sent < window->made || window->probe_due || window->answer.kind ||
           window->received - window->told >= WINDOW_CHUNKS / ACK_FRACTION ||
           window->bytes_to_acknowledge >= WINDOW_BYTES / ACK_FRACTION;
}

/* ZeroMQ counts the holders of a part, so this copies no more than a few bytes. */
static bool send_shared(void *dealer, zmq_msg_t *part, bool has_more) {
    zmq_msg_t same;
    zmq_msg_init(&same);
    return !zmq_msg_copy(&same, part) && socket_send(dealer, &same, has_more);
}

/* What ZeroMQ refuses is as good as lost on the way. */
void window_send(struct window *window, void *dealer) {
    struct chunk_header head = {CHUNK_ACK};
    if (window->answer.kind) {
        head = window->answer;
        window->answer = (struct chunk_header){0};
    } else if (window->sent < window->made) {
        struct kept_chunk *kept = kept_at(window, window->sent++);
        bool has_span = zmq_msg_size(&kept->span);
        if (send_shared(dealer, &kept->start, has_span) && has_span)
            send_shared(dealer, &kept->span, false);
        return;
    } else if (window->probe_due) {
        head = (struct chunk_header){CHUNK_PROBE, window->round, window->sent};
        window->probe_due = false;
    }
    head = with_acknowledgement(window, head);
    socket_send_bytes(dealer, &head, sizeof head, false);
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

enum window_result window_receive(struct window *window, const struct chunk_header *head,
                                   size_t size) {
    if ((unsigned)head->kind > CHUNK_PROBE_REPLY || head->acknowledged > window->made)
        return WINDOW_JUNK;
    free_acknowledged(window, head->acknowledged);
    if (head->kind == CHUNK_PROBE)
        window->answer = (struct chunk_header){CHUNK_PROBE_REPLY, head->round, head->number};
    if (head->kind == CHUNK_PROBE_REPLY && head->round == window->round &&
        window->acknowledged < head->number) {
        window->sent = window->acknowledged;
        window->round++;
    }
    if (head->kind != CHUNK_DATA || head->number != window->received)
        return WINDOW_NOTHING_NEW;
    window->received++;
    window->bytes_to_acknowledge += size;
    return WINDOW_NEXT;
}

bool window_tick(struct window *window) {
    bool is_waiting = window->acknowledged < window->made;
    if (is_waiting && window->quiet_ticks++ % TICKS_PER_PROBE == 1)
        window->probe_due = true;
    return is_waiting;
}

void window_clear(struct window *window) { free_acknowledged(window, window->made); }
