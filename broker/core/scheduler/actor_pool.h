/* actor_pool.h - the broker's view of each actor process, and the orders that it sends them.
 *
 * An actor outlives its lease so that it can be reused. A warm one serves any turn of an identical
 * participant. A parked one has children, such as MCP servers, and serves only the activation that
 * it started them for. */
#ifndef BROKER_CORE_SCHEDULER_ACTOR_POOL_H
#define BROKER_CORE_SCHEDULER_ACTOR_POOL_H
#include "broker/core/scheduler/workers.h"
#include "common/base/sha256.h"

enum actor_state {
    ACTOR_STARTING, /* its worker has been asked to start it */
    ACTOR_LEASED,
    ACTOR_HALTING, /* it has been told to let go of its lease */
    ACTOR_WARM,
    ACTOR_PARKED,
    ACTOR_LEAVING, /* it has been told to end any children, and exit */
    ACTOR_KILLING, /* its worker has been asked to kill it */
};

struct actor {
    struct peer id;
    struct worker *worker;
    enum actor_state state;
    int64_t pid;
    struct sha256_text identity; /* a digest of the participant and the workspace that it serves */
    struct id copy, copy_run;    /* the private copy that it was started in, and whose; or empty */
    struct isolation *isolation; /* the step of that copy, while it has an activation */
    char *agent_name;
    const char *kind;
    struct id run;                 /* that it works or is parked for, or empty */
    struct activation *activation; /* that it is starting for, or holds the lease of */
    size_t *counted;               /* its worker's count of slots or jobs, while it takes one */
    bool is_external;              /* it is its worker's own process, written with an SDK */
    bool has_children;             /* as it said when its lease ended */
    char *parking_key;
    struct run *delayed_run; /* that is not at rest until this actor has exited */
    GList warm_link, pool_link;
    GList new_lease_link;      /* has data while its lease is new, and its assignment unsent */
    int64_t unanswered_report; /* that ended its last lease, and that its next order answers */
    int64_t ordered_ms;        /* when its last order was sent */
    int64_t deadline_ms;       /* for leaving its state */
    int64_t waiting_since_ms;  /* for a person, with its lease held; or 0 */
    const char *kill_reason;
};

/* NULL if the actor is not known. */
struct actor *actor_pool_find(const struct core *core, const char *id);
/* Adds an actor that can serve this activation. It is ACTOR_STARTING, and not yet occupied. */
struct actor *actor_pool_add(struct core *core, struct worker *worker, const char *id,
                             const struct activation *activation);
void actor_pool_remove(struct core *core, struct actor *actor);
void actor_destroy(struct actor *actor);

/* The parked or warm actor on that worker that could take the activation, or NULL. */
struct actor *actor_pool_idle_for(const struct core *core, const struct worker *worker,
                                  const struct activation *activation);
/* Dismisses an idle actor if the worker or the broker has too many. False if no new one may start
 * yet. */
bool actor_pool_make_room(struct core *core, struct worker *worker);
/* Dismisses the warm actors of the run's worker, unless that worker has other work. For a run that
 * will wait or sleep for a while. */
void actor_pool_cool_down(struct core *core, const struct run *run);
/* Dismisses the warm actors in the copy of an isolated step that has ended, which frees the copy.
 */
void actor_pool_close_copy(struct core *core, const struct run *run,
                           const struct isolation *isolation);

void actor_pool_park(struct core *core, struct actor *actor, const struct activation *activation);
/* Dismisses the actor that is parked for the activation, if there is one. */
void actor_pool_unpark(struct core *core, const struct activation *activation);
/* NULL unless an actor is parked for the activation. */
struct actor *actor_pool_parked_for(const struct core *core, const struct activation *activation);
bool actor_pool_has_parked(const struct core *core, const struct worker *worker);

/* Links the actor to an activation and counts it against its worker's room; and undoes both. */
void actor_occupy(struct actor *actor, struct activation *activation);
void actor_unoccupy(struct actor *actor);
/* Whether it counts against its worker's slots, or for a job against its worker's jobs. */
void actor_set_counted(struct actor *actor, bool counts);

/* Also starts the time that it may spend in that state. */
void actor_set_state(struct core *core, struct actor *actor, enum actor_state state);
/* Sends the order that its state calls for. Every order is safe to repeat. */
void actor_send_order(struct core *core, struct actor *actor);
/* The order for an actor that holds a lease and has not reported yet. */
void actor_send_assignment(struct core *core, struct actor *actor, struct msg_assign assignment);
/* If the actor is warm, holds back the answer to the report that made it so, and returns true. A
 * warm actor is often given its next turn at once, and that message can then be the answer. */
bool actor_pool_defer_answer(struct core *core, const char *id, int64_t report);
/* For a repeat of that report, which is answered at once. An actor takes one answer to a request,
 * and would drop an assignment that came as a second. */
void actor_pool_forget_answer(struct core *core, const char *id, int64_t report);
/* Tells an actor that has no lease to exit. It is killed if its worker reports no exit in time. */
void actor_dismiss(struct core *core, struct actor *actor);

/* Repeats orders, and dismisses or kills the actors that are past their deadline. An external one
 * cannot be killed, so it is added to `stuck` for the caller to give up. */
void actor_pool_tick(struct core *core, GPtrArray *stuck);
#endif
