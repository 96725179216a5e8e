/* core.h - every decision that the broker makes, with no I/O.
 *
 * It is given messages and the time, and names its effects through `struct effects`. The caller
 * must commit the records of a batch before it lets any of that batch's messages out. What must
 * survive a restart changes only by applying a record, so recovery is replay. */
#ifndef BROKER_CORE_CORE_H
#define BROKER_CORE_CORE_H
#include "broker/index.h"
#include "common/protocol/message.h"
#include "common/protocol/record.h"

struct core;

struct moment {
    int64_t wall_ms;
    int64_t monotonic_ms;
};

/* Everything passed to these is borrowed for the call. */
struct effects {
    void *context;
    /* run_number is the seq of the run's first record. */
    void (*record)(void *context, int64_t run_number, const struct record *record);
    void (*index)(void *context, const struct run_entry *entry);
    /* As store_put. */
    void (*put)(void *context, const char *name, int64_t run_number, struct bytes fact);
    void (*send)(void *context, const char *peer, const struct msg *msg);
    /* Something for monitors that is not journaled. */
    void (*announce)(void *context, const struct msg *msg);
    /* Passes each stored record of a run to core_replay. With a key and no id, the run is the
     * latest with that key. A run that does not exist has no records. */
    int (*load)(void *context, const char *id, const char *key, struct error *err);
    void (*read_runs)(void *context, const struct run_query *query, row_visitor *visit,
                      void *visitor_context);
    void (*read_facts)(void *context, const struct fact_query *query, bytes_visitor *visit,
                       void *visitor_context);
};

struct core_settings {
    int64_t last_seq;          /* of the journal */
    uint64_t seed;             /* for the ids of actors and approvals */
    int64_t worker_timeout_ms; /* for a worker that has not yet given its own */
    size_t actors_max;
};

struct core *core_create(const struct core_settings *settings, const struct effects *effects,
                         struct moment now);
void core_destroy(struct core *core);

/* For the `load` effect. */
int core_replay(struct core *core, const struct record *record, struct error *err);
/* At start-up: takes up the runs that the index shows as active. */
void core_recover(struct core *core);

void core_set_time(struct core *core, struct moment now);
/* Whether events have a subscriber. Without one, actors keep their streamed text to themselves. */
void core_set_watched(struct core *core, bool watched);

/* `peer` is as peer.h says, and may send this type of message. One that the core has no use for is
 * refused. */
void core_receive(struct core *core, const char *peer, const struct msg *msg);
/* Acts on deadlines. Call it a few times a second. */
void core_tick(struct core *core);
/* A monotonic time by which core_flush has more to do, or INT64_MAX. */
int64_t core_due_ms(const struct core *core);
/* Gives up on each worker for which is_alive says false. */
void core_check_workers(struct core *core, bool (*is_alive)(void *context, const char *worker),
                        void *context);
/* Deletes the budget of each unnamed batch that is over and has no run left in the journal. */
void core_prune_budgets(struct core *core, bool (*is_alive)(void *context, const char *peer),
                        void *context);
/* Gives out calls and slots, and brings the index up to date. Call it before a commit. */
void core_flush(struct core *core);

/* Pauses every run and dismisses every worker. When that is over, core_has_stopped is true. */
void core_stop(struct core *core);
bool core_has_stopped(const struct core *core);
/* Tells every waiting client that the broker cannot go on. */
void core_refuse_waiters(struct core *core, const char *error);

/* Why no worker can take the run, in the arena; or NULL. */
const char *core_obstacle(const struct core *core, const char *id, struct arena *arena);
/* Fills in `seq`, `workers` and `actors`, in the arena. */
void core_describe(const struct core *core, struct msg_state *state, struct arena *arena);
struct msg_summary core_summary(const struct core *core);
/* Over all workers. */
int64_t core_busy_slots(const struct core *core);
#endif
