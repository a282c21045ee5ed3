/* The simulated clock and links. Events wait in a heap, ordered by their time and then by the order
 * in which they were scheduled. A link keeps its order, and carries real frames. Each link has its
 * own delays, so that one process can hear of something long after another. */
#include "runtime/core/failure_detector.h"
#include "runtime/links/frame.h"
#include "tests/sim/world.h"

#include <sys/param.h>
#include <utlist.h>

enum { MAX_SCHEDULED = 1 << 14, MAX_EVENTS = 200000, FRAME_BYTES = 1024 };

struct event {
    int64_t due_ms;
    uint64_t number;
    bool is_heartbeat; /* or the tick that sends one; these never stop, so they are not work */
    struct node *node;
    event_handler *handler;
    void *subject;
};

struct packet {
    int from;
    int64_t due_ms;
    size_t size;
    char bytes[];
};

struct sim_link {
    int max_delay_ms, fixed_delay_ms;
    int64_t last_due_ms;
    int64_t cut_ms; /* a packet that is due after this time is lost */
};

static struct event heap[MAX_SCHEDULED];
static size_t waiting, scheduled_work;
static uint64_t events;
static struct sim_link links[IDS][IDS];

static bool is_before(const struct event *a, const struct event *b) {
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->number < b->number;
}

static void push(struct event event) {
    REQUIRE(waiting < MAX_SCHEDULED && events < MAX_EVENTS, "the cluster never becomes quiet");
    size_t at = waiting++;
    for (; at && is_before(&event, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = event;
    scheduled_work += !event.is_heartbeat;
}

static struct event pop(void) {
    struct event first = heap[0];
    struct event last = heap[--waiting];
    size_t at = 0;
    for (size_t child = 1; child < waiting; at = child, child = 2 * at + 1) {
        child += child + 1 < waiting && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    scheduled_work -= !first.is_heartbeat;
    return first;
}

void schedule(int delay_ms, struct node *node, event_handler *handler, void *subject) {
    push((struct event){world.now_ms + delay_ms, events++, false, node, handler, subject});
}

static void tick(struct node *node, void *unused) {
    int delay_ms = 0;
    LOCKED (node)
        delay_ms = failure_detector_tick(core, world.now_ms + world.paused_ms, false);
    push((struct event){world.now_ms + delay_ms, events++, true, node, tick, unused});
}

void network_start_clock(struct node *node) { schedule(0, node, tick, NULL); }

static void trace_message(const struct message *message, int to) {
    const struct object_id *id = &message->object;
    if (!world.traced || message->type == MESSAGE_HEARTBEAT)
        return;
    int64_t fields[2];
    memcpy(fields, &message->raw, sizeof fields);
    trace("%d -> %d: %s, code %d, request %d, object %d.%d.%d, fields %d %d", message->from, to,
          message_type_name(message->type), message->code, (int)message->request, id->owner,
          id->creator, (int)id->sequence, (int)fields[0], (int)fields[1]);
}

static void deliver(struct node *node, void *subject) {
    const struct packet *packet = subject;
    struct frame_reader reader = {0};
    struct message *message = NULL;
    if (packet->due_ms > links[packet->from][node->id].cut_ms)
        return;
    REQUIRE(!frame_read(&reader, NULL, packet->bytes, packet->size, &message) && message,
            "a frame cannot be read: %s", rchan_error());
    message->from = packet->from;
    trace_message(message, node->id);
    totals.messages++;
    LOCKED (node) {
        totals.fenced += peer_is_gone(core, packet->from);
        core_receive(core, message);
    }
    for (size_t i = 0; i < packet->size; i++)
        world.digest = 31 * world.digest + (uint8_t)packet->bytes[i];
}

void network_send(struct node *from, struct message *message) {
    struct node *to = &world.nodes[message->to];
    struct sim_link *link = &links[from->id][to->id];
    bool is_heartbeat = message->type == MESSAGE_HEARTBEAT;
    struct frame_writer writer = {0};
    struct packet *packet = malloc(sizeof *packet + FRAME_BYTES);
    DL_APPEND(writer.queue, message);
    REQUIRE(packet && !frame_write(&writer, NULL, packet->bytes, FRAME_BYTES, &packet->size) &&
                !writer.queue,
            "a frame cannot be written");
    frame_writer_clear(&writer);
    int delay_ms = below(world.faults_are_over ? 3
                         : one_in(50)          ? MAX_DELAY_MS
                                               : link->max_delay_ms);
    delay_ms = link->fixed_delay_ms ? link->fixed_delay_ms : delay_ms;
    packet->from = from->id;
    packet->due_ms = link->last_due_ms = MAX(link->last_due_ms, world.now_ms + delay_ms);
    push((struct event){packet->due_ms, events++, is_heartbeat, to, deliver, packet});
}

void network_fix_delay(int from, int to, int delay_ms) {
    links[from][to].fixed_delay_ms = delay_ms;
}

void network_cut(const struct node *from) {
    EACH_NODE (to)
        if (one_in(2))
            links[from->id][to->id].cut_ms =
                world.now_ms + below(links[from->id][to->id].max_delay_ms);
}

static void discard(const struct event *event) {
    if (event->handler == deliver)
        free(event->subject);
}

/* An event that is put off keeps its number, so a stopped node still gets its messages in order. */
void run_until_quiet(void) {
    program.after_event(NULL);
    while (scheduled_work) {
        struct event event = pop();
        world.now_ms = event.due_ms;
        if (event.node && !event.node->exited && !is_running(event.node)) {
            event.due_ms = event.node->stopped_until_ms;
            push(event);
            continue;
        }
        if (!event.node || !event.node->exited)
            event.handler(event.node, event.subject);
        discard(&event);
        program.after_event(event.is_heartbeat ? NULL : event.node);
    }
}

void network_open(void) {
    int slow_one_in = 2 + below(6);
    int usual_ms = 1 << below(6);
    events = 0;
    for (int from = 0; from < IDS; from++)
        for (int to = 0; to < IDS; to++)
            links[from][to] = (struct sim_link){
                one_in(slow_one_in) ? 1 + below(MAX_DELAY_MS) : usual_ms, .cut_ms = INT64_MAX};
}

void network_close(void) {
    while (waiting)
        discard(&heap[--waiting]);
}
