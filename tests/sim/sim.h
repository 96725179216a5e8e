/* sim.h - a world around the real broker core, in which every choice comes from one seed.
 *
 * Workers, actors and clients are small models that speak the real protocol. For a while messages
 * are dropped, repeated, delayed and reordered, processes die, and the clock jumps. Then the faults
 * stop, and every run must finish. The judge watches what really happens in that world. */
#ifndef TESTS_SIM_SIM_H
#define TESTS_SIM_SIM_H
#include "broker/core/core.h"
#include "broker/peer.h"
#include "common/base/each.h"
#include "tests/sim/journal.h"

#define TICK_MS 100
#define DELAY_MS_MAX 2000
/* The gap between these is more than a message and its answer can be delayed. */
#define BROKER_TIMEOUT_MS 6000
#define WORKER_TIMEOUT_MS 12000
#define SHARED_BUDGET "team"
/* What the value of each run's input starts with. It must never be filled in as a template. */
#define INPUT_PREFIX "${{ task }} "
#define SERVICE "service"
#define CONCURRENT_CALLS_MAX 1

struct process;

struct behaviour {
    void (*receive)(struct process *self, const struct msg *msg);
    void (*tick)(struct process *self);
};

/* The start of each model's own struct, which lasts as long as the world. */
struct process {
    struct world *world;
    const struct behaviour *behaviour;
    struct peer name;
    bool alive;
    struct process *host; /* whose network it is on: its worker, or itself */
    int64_t cut_until_ms, frozen_until_ms;
    int64_t last_id;
    GQueue requests;   /* unanswered */
    struct copy *copy; /* that an actor was started in, or NULL */
};

struct provider_trouble {
    enum provider_fault fault; /* that every request gets, between these two times */
    int64_t from_ms, until_ms;
    bool says_how_long; /* by Retry-After */
    bool has_rate_limit;
    int64_t bucket_ms;
    int64_t requests, refusals;
};

struct world {
    uint32_t seed;
    const char *replay; /* the command that runs this world again */
    bool verbose;
    GRand *random;
    struct arena *arena;
    int64_t now_ms, wall_ms;
    int64_t serial;
    bool calm;   /* the faults are over */
    int turmoil; /* how likely they are, from 0 */
    bool on_fleet;
    size_t open_clients, private_workers;
    int64_t shared_max_nanousd;
    struct provider_trouble provider;
    int64_t checkpoint_loads; /* that have been compared with a whole replay */

    GPtrArray *processes; /* the living, and those that have died in this tick */
    GHashTable *by_name;
    GHashTable *copies; /* what copies.c knows, by name */
    GSequence *in_flight;
    struct broker *broker;
    struct journal *journal;
    struct judge *judge;
    struct mistakes *mistakes; /* NULL unless peers send wrong messages */
};

static inline int pick(struct world *world, int count)
{
    return g_rand_int_range(world->random, 0, count);
}

/* True once in about so many times. */
static inline bool chance(struct world *world, int one_in)
{
    return pick(world, one_in) == 0;
}

static inline bool fault(struct world *world, int one_in)
{
    return !world->calm && pick(world, one_in) < world->turmoil;
}

void world_init(struct world *world, uint32_t seed, const char *replay, bool verbose);
void world_clear(struct world *world);
/* For a promise that is broken. With wrong messages none is expected to hold, so this returns. */
void world_fail(const struct world *world, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* For what the broker must never do, whatever it is sent. */
G_NORETURN void world_abort(const struct world *world, const char *format, ...) G_GNUC_PRINTF(2, 3);
void world_trace(const struct world *world, const char *format, ...) G_GNUC_PRINTF(2, 3);
struct id world_new_id(struct world *world);

/* network.c */
void *process_start(struct world *world, size_t size, const struct behaviour *behaviour,
                    const char *name, struct process *host);
void process_die(struct process *self);
/* Repeated until it is answered. Returns its id. */
int64_t process_request(struct process *self, struct msg msg);
void process_notify(struct process *self, struct msg msg);
void network_send(struct world *world, const char *peer, bool to_broker, struct bytes packed);
void network_tick(struct world *world);

/* broker.c */
struct broker *broker_create(struct world *world);
void broker_destroy(struct broker *broker);
void broker_receive(struct broker *broker, const char *peer, struct bytes packed);
/* Ends a batch. */
void broker_tick(struct broker *broker);

/* replay.c: fails unless a run that was only replayed is the same as the core's own. */
struct run;
void replay_compare(const struct world *world, const struct core *core, const struct run *replayed,
                    const struct run_entry *entry);
/* Fails unless the run is the same when it is loaded from its checkpoint, if it has one. */
void replay_compare_loaded(struct world *world, struct core *core, const struct run *replayed);

/* worker.c */
struct process *worker_start(struct world *world, const char *key);
void worker_release(struct process *self, enum exit_policy exit_policy);
void worker_set_slots(struct process *self, int64_t slots);
void worker_die(struct process *self);
void worker_lose_actor(struct process *worker, const struct process *actor);

/* actor.c. With no worker, it serves SERVICE by itself. */
struct process *actor_start(struct world *world, const char *name, struct process *worker);
void actor_die(struct process *process);
bool actor_keeps_children(const struct process *process);
bool actor_awaits_person(const struct process *process);

/* copies.c */
void copies_join(struct process *actor, const char *name);
void copies_begin_lease(struct process *actor, const char *run,
                        const struct msg_assign *assignment);
/* Does nothing for an actor that has no copy. */
void copies_edit(struct process *actor, const char *call_id);
/* NULL unless the copy has changed since that version. */
const struct changes *copies_changes(struct process *actor, int64_t saved_version,
                                     struct bytes *content);
void copies_see_record(struct world *world, const struct record *record);

/* pictures.c. A NULL picture stands for none. */
struct picture;
/* NULL if one of the pipeline's agents would refuse it. */
struct picture *picture_invent(struct world *world, const struct pipeline *pipeline);
struct picture *picture_for_fork(struct world *world, const struct picture *source);
struct attachment_list picture_attachments(const struct picture *picture);
/* False once no chunk is left. */
bool picture_next_upload(const struct picture *picture, struct msg *request);
bool picture_next_download(const struct picture *picture, struct msg *request);
void picture_take_answer(const struct world *world, struct picture *picture,
                         const struct msg *answer);

/* provider.c */
void provider_tick(struct world *world);
/* How the provider refuses the request; with no `fault`, it answers it. */
struct settlement provider_take_request(struct world *world, const struct model *model);

/* batch.c */
void batch_start(struct world *world);

/* schedules.c */
struct fired_tick {
    int64_t due_ms, started_ms;
};
struct process *schedule_start(struct world *world, const struct timing *timing);
int schedule_restarts_seen(const struct process *process);
/* A struct fired_tick for each run in the journal, oldest first. Caller frees. */
GArray *schedule_fired_ticks(const struct world *world);

/* clock_changes.c: runs schedules through both days on which the clocks change. */
void simulate_clock_changes(void);

/* client.c */
void client_start(struct world *world);

/* pipelines.c. A conversation's has one agent. */
const struct pipeline *pipeline_invent(struct world *world, bool for_conversation);
struct maybe_int pipeline_invent_keep_turns(struct world *world);

/* mistakes.c */
struct mistakes *mistakes_create(struct world *world);
void mistakes_destroy(struct mistakes *mistakes);
/* May change a submission, a resume or a report. False if it could then no longer be unpacked. */
bool mistakes_make(struct mistakes *mistakes, struct msg *msg, struct arena *arena);

/* judge.c */
struct judge *judge_create(struct world *world);
void judge_destroy(struct judge *judge);
bool judge_see_record(void *judge, struct bytes packed);
void judge_see_commit(struct judge *judge);
/* The broker has looked at its timers, and committed what came of that. */
void judge_see_tick(struct judge *judge);
/* The broker has ordered the holder of that lease to stop. */
void judge_see_halt(struct judge *judge, const char *run, int64_t lease);
/* With a NULL run, of the shared budget. */
void judge_see_ceiling(struct judge *judge, const char *run, int64_t max_nanousd);
void judge_see_accepted(struct judge *judge, const char *run);
/* `key` is the same for the same question, and is put in the reply. */
void judge_see_call(struct judge *judge, const char *id, const struct agent *agent, const char *key,
                    int64_t cost_nanousd);
void judge_see_call_end(struct judge *judge, const struct agent *agent);
void judge_see_tool(struct judge *judge, const struct agent *agent, const struct action *action);
/* `text` is what an actor was given as the answer to that call's question, or NULL for none. */
void judge_see_answer_given(struct judge *judge, const char *call_id, const char *text);
void judge_see_command(struct judge *judge, const char *run, const char *key, bool may_repeat);
void judge_see_reply_passed_on(struct judge *judge, const char *author, const char *text);
void judge_see_notification(struct judge *judge, struct bytes event);
/* Some process is doing something for the run. */
void judge_see_work(struct judge *judge, const char *run);
void judge_conclude(struct judge *judge);
#endif
