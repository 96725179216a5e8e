/* worker.c - a worker: private, or with a key, one of a fleet. */
#include "tests/sim/sim.h"

#define HEARTBEAT_MS 1000
#define DRAIN_MS_MAX 300000

struct worker {
    struct process process;
    struct msg_heartbeat heartbeat;
    struct offer offer;
    int64_t heartbeat_ms, heard_ms, released_ms;
};

static bool is_its_actor(const struct process *worker, const struct process *process)
{
    return process->alive && process->host == worker && process != worker;
}

static void kill_actors(struct process *self)
{
    EACH_IN (struct process, process, self->world->processes)
        if (is_its_actor(self, process))
            actor_die(process);
}

void worker_lose_actor(struct process *worker, const struct process *actor)
{
    if (worker->alive)
        process_request(worker, (struct msg){.type = MSG_EXITED,
                                             .exited = {peer_id(actor->name.text).text, "died"}});
}

/* A fleet's is started again, as systemd would. */
void worker_die(struct process *self)
{
    if (!self || !self->alive)
        return;
    process_die(self);
    kill_actors(self);
    if (peer_key(self->name.text))
        worker_start(self->world, peer_key(self->name.text));
    else
        self->world->private_workers--;
}

void worker_set_slots(struct process *self, int64_t slots)
{
    ((struct worker *)self)->heartbeat.slots = slots;
}

void worker_release(struct process *self, enum exit_policy exit_policy)
{
    if (!self)
        return;
    ((struct worker *)self)->heartbeat.exit_policy = exit_policy;
    ((struct worker *)self)->released_ms = self->world->now_ms;
}

static void receive(struct process *self, const struct msg *msg)
{
    struct world *world = self->world;
    struct worker *worker = (struct worker *)self;
    struct peer name = peer_beside(
        self->name.text, msg->type == MSG_SPAWN || msg->type == MSG_KILL ? msg->spawn.actor : "");
    struct process *actor = g_hash_table_lookup(world->by_name, name.text);
    if (msg->type == MSG_WELCOME) {
        worker->heartbeat_ms = 0;
    } else if (msg->type == MSG_OK) {
        worker->heard_ms = world->now_ms;
    } else if (msg->type == MSG_SPAWN && !actor) {
        actor = actor_start(world, name.text, self);
        if (msg->spawn.copy)
            copies_join(actor, msg->spawn.copy);
    } else if (msg->type == MSG_KILL && actor && actor->alive) {
        actor_die(actor);
    } else if (msg->type == MSG_KILL) {
        process_request(self,
                        (struct msg){.type = MSG_EXITED, .exited = {msg->kill.actor, "had gone"}});
    } else if (msg->type == MSG_DISMISS) {
        kill_actors(self);
        process_notify(self, (struct msg){MSG_FAREWELL});
        worker_die(self);
    } else if (msg->type == MSG_REFUSED) {
        world_fail(world, "a worker was refused: %s", msg->refused.error);
    }
}

/* The person may be waiting for a notification, which waits for the next worker. A supervisor ends
 * that by its time limit. No other drain is cut short, so that one that hangs is found. */
static bool has_drained_in_vain(const struct worker *worker)
{
    const struct world *world = worker->process.world;
    if (!worker->heartbeat.fleet || !worker->heartbeat.exit_policy ||
        world->now_ms - worker->released_ms < DRAIN_MS_MAX)
        return false;
    EACH_IN (const struct process, process, world->processes)
        if (is_its_actor(&worker->process, process) && actor_awaits_person(process))
            return true;
    return false;
}

static void tick(struct process *self)
{
    struct world *world = self->world;
    struct worker *worker = (struct worker *)self;
    if (world->now_ms - worker->heard_ms > BROKER_TIMEOUT_MS)
        kill_actors(self);
    if (world->now_ms >= worker->heartbeat_ms) {
        worker->heartbeat.actors = 0;
        EACH_IN (const struct process, process, world->processes)
            worker->heartbeat.actors += is_its_actor(self, process);
        process_notify(self, (struct msg){.type = MSG_HEARTBEAT, .heartbeat = worker->heartbeat});
        worker->heartbeat_ms = world->now_ms + HEARTBEAT_MS;
    }
    if (fault(world, 3000))
        self->cut_until_ms =
            world->now_ms + (int64_t)TICK_MS * pick(world, 2 * WORKER_TIMEOUT_MS / TICK_MS);
    if (worker->heartbeat.fleet && fault(world, 4000))
        worker_release(self, EXIT_POLICY_DRAINING);
    if (fault(world, 4000) || has_drained_in_vain(worker))
        worker_die(self);
}

struct process *worker_start(struct world *world, const char *key)
{
    static const struct behaviour behaviour = {receive, tick};
    g_autofree char *name = g_strconcat(world_new_id(world).text, key ? "@" : NULL, key, NULL);
    struct worker *worker = process_start(world, sizeof *worker, &behaviour, name, NULL);
    world->private_workers += !key;
    worker->heard_ms = world->now_ms;
    worker->offer = (struct offer){peer_key(worker->process.name.text)};
    worker->heartbeat = (struct msg_heartbeat){"worker", 1, 1 + pick(world, 4), WORKER_TIMEOUT_MS,
                                               key ? &worker->offer : NULL};
    worker->heartbeat.revision = PROTOCOL_REVISION;
    /* Some detached workers can then take each other's runs, and some cannot. */
    worker->heartbeat.environment = key ? NULL : chance(world, 2) ? "one" : "another";
    return &worker->process;
}
