/* network.c - processes, and the unreliable messages between them and the broker. */
#include "tests/sim/sim.h"

#define RESEND_MS 1500

struct request {
    int64_t id, sent_ms;
    struct bytes packed;
};

struct packet {
    int64_t due_ms, order;
    struct peer peer;
    bool to_broker;
    size_t size;
    char bytes[];
};

void *process_start(struct world *world, size_t size, const struct behaviour *behaviour,
                    const char *name, struct process *host)
{
    struct process *self = arena_alloc(world->arena, 1, size);
    *self = (struct process){world, behaviour, peer_of(name), true, host ? host : self};
    g_ptr_array_add(world->processes, self);
    g_hash_table_insert(world->by_name, self->name.text, self);
    network_send(world, name, true, (struct bytes){"", 0});
    return self;
}

void process_die(struct process *self)
{
    world_trace(self->world, "%s ends", self->name.text);
    self->alive = false;
    g_queue_clear(&self->requests);
}

static void transmit(struct process *self, struct request *request)
{
    request->sent_ms = self->world->now_ms;
    network_send(self->world, self->name.text, true, request->packed);
}

int64_t process_request(struct process *self, struct msg msg)
{
    struct arena *arena = self->world->arena;
    g_autoptr(GString) packed = g_string_sized_new(256);
    msg.id = ++self->last_id;
    msg_pack(packed, &msg);
    struct request *request = arena_new(arena, struct request, 1);
    *request = (struct request){
        msg.id, .packed = {arena_bytes(arena, packed->str, packed->len), packed->len}};
    g_queue_push_tail(&self->requests, request);
    transmit(self, request);
    return msg.id;
}

void process_notify(struct process *self, struct msg msg)
{
    g_autoptr(GString) packed = g_string_sized_new(256);
    msg_pack(packed, &msg);
    network_send(self->world, self->name.text, true, bytes_of(packed));
}

static int by_due(const void *a, const void *b, UNUSED void *context)
{
    const struct packet *first = a;
    const struct packet *second = b;
    int64_t difference = first->due_ms != second->due_ms ? first->due_ms - second->due_ms
                                                         : first->order - second->order;
    return (difference > 0) - (difference < 0);
}

void network_send(struct world *world, const char *peer, bool to_broker, struct bytes packed)
{
    /* A greeting stands for a connection, which is made sooner or later. */
    bool is_greeting = !packed.size;
    for (int copies = !is_greeting && fault(world, 100) ? 2 * pick(world, 2) : 1; copies > 0;
         copies--) {
        struct packet *packet = g_malloc(sizeof *packet + packed.size);
        *packet =
            (struct packet){world->now_ms + (fault(world, 60) ? pick(world, DELAY_MS_MAX) : 0),
                            world->serial++, peer_of(peer), to_broker, packed.size};
        memcpy(packet->bytes, packed.data, packed.size);
        g_sequence_insert_sorted(world->in_flight, packet, by_due, NULL);
    }
}

static bool take_answer(struct process *self, int64_t id)
{
    for (GList *link = self->requests.head; link; link = link->next) {
        if (((struct request *)link->data)->id == id) {
            g_queue_delete_link(&self->requests, link);
            return true;
        }
    }
    return false;
}

static void deliver(struct world *world, const struct packet *packet)
{
    struct process *peer = g_hash_table_lookup(world->by_name, packet->peer.text);
    struct bytes packed = {packet->bytes, packet->size};
    if (!peer || world->now_ms < peer->host->cut_until_ms)
        return;
    if (packet->to_broker) {
        broker_receive(world->broker, peer->name.text, packed);
        return;
    }
    if (!peer->alive || world->now_ms < peer->frozen_until_ms)
        return;
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    struct error err;
    if (msg_unpack(packed, &msg, arena, &err) < 0)
        world_abort(world, "the broker sent a bad message: %s", err.text);
    world_trace(world, "%s <- %s %" G_GINT64_FORMAT, peer->name.text, msg_type_names[msg.type],
                msg.id);
    if (!msg.id || take_answer(peer, msg.id))
        peer->behaviour->receive(peer, &msg);
}

static void tick_process(struct process *self)
{
    struct world *world = self->world;
    if (world->now_ms == self->host->cut_until_ms || world->now_ms == self->frozen_until_ms)
        network_send(world, self->name.text, true, (struct bytes){"", 0});
    for (GList *link = self->requests.head; link; link = link->next)
        if (world->now_ms - ((struct request *)link->data)->sent_ms >= RESEND_MS)
            transmit(self, link->data);
    self->behaviour->tick(self);
}

void network_tick(struct world *world)
{
    for (int64_t last = world->serial; !g_sequence_is_empty(world->in_flight);) {
        GSequenceIter *first = g_sequence_get_begin_iter(world->in_flight);
        const struct packet *packet = g_sequence_get(first);
        if (packet->due_ms > world->now_ms ||
            (packet->due_ms == world->now_ms && packet->order >= last))
            break;
        deliver(world, packet);
        g_sequence_remove(first);
    }
    broker_tick(world->broker);
    for (guint i = 0; i < world->processes->len; i++) {
        struct process *process = world->processes->pdata[i];
        if (!process->alive)
            g_ptr_array_remove_index(world->processes, i--);
        else if (world->now_ms >= process->frozen_until_ms)
            tick_process(process);
    }
}
