/* run.h - one run, as its records have left it.
 *
 * Only run_apply writes these structs, so replaying the journal rebuilds them. The exceptions are
 * marked "not journaled", and start empty after a restart. */
#ifndef BROKER_CORE_STATE_RUN_H
#define BROKER_CORE_STATE_RUN_H
#include "broker/core/state/activation.h"
#include "broker/core/state/pipeline_cache.h"
#include "broker/peer.h"

/* What a finished step passes on: the conversation after it, and the activations whose replies
 * become the run's outputs. */
struct node_result {
    const struct message *conversation;
    struct activation **finals;
    size_t final_count;
};

/* The elements of a for_each. */
struct item_list {
    struct texts items;
    bool *is_json;                     /* for each item, as in its record */
    const struct long_list *long_list; /* NULL if it is short */
    struct node_result *results;
    size_t first, *next; /* a linked list, by index, of the items that are not done */
};

/* The state of a parallel, repeat, route or for_each at one node of the flow, or of one item of a
 * for_each. interpreter.h says how nodes are named. */
struct node_state {
    int64_t rounds;                 /* repeat: how many have started */
    bool decided;                   /* a repeat has ended, or a route has taken a case */
    const char *label;              /* route: of that case, or NULL for the default */
    size_t last_begun;              /* for_each: the highest item that has begun, from 1 */
    bool begun;                     /* item: a turn has started within it */
    const struct message *message;  /* item: its text. Otherwise the last message that was joined */
    const char *shortened_reply;    /* for_each: what its items are sent, if the list is long */
    struct isolation *isolation;    /* isolated: its state, once it has begun */
    const struct isolation *chosen; /* apply: whose patch it takes */

    /* Not journaled. These save walking again what is done. */
    struct node_result result;
    int64_t rounds_walked;
    const struct message *after_rounds; /* the conversation after those rounds */
    struct item_list list;
};

/* One of a run's outputs. */
struct yielded {
    const struct activation *activation;
    enum output_kind kind;
};

/* A participant has used the files of one workspace of a fleet, and must stay with them. */
struct workspace_affinity {
    const struct agent *agent;
    const char *workspace_id;
};

/* A client's `show` that is answered once the run has come to rest. */
struct waiter {
    struct peer peer;
    int64_t request;
    struct msg_show show;
};

/* Whether a run goes on. */
struct run_lifecycle {
    enum run_status stopped; /* RUN_NONE unless it is paused or finished */
    enum pause_reason reason;
    const char *error;
    const struct cause *cause; /* of `error`, or while the run goes on of `failure` */
    const struct record_run_stopping *stopping; /* how it stops once its actors have let go */
    const char *failure;                        /* of a branch, while the others finish */
    /* A prompt with `once` holds the run back when its turn has ended, and no sooner, since that
     * turn's delegates may need their wakeups and jobs. */
    bool holds_back_after_turn;
    bool held_back; /* no turn starts by itself */
};

struct run_conversation {
    GHashTable *messages; /* by id */
    const struct message *task, *latest;
    const char *title;                                   /* the task, or the first prompt */
    GPtrArray *turns;                                    /* those that the result lists */
    int64_t cleared_at;                                  /* a run_seq, or 0 */
    struct outcome_of_turn last_outcome, prompt_outcome; /* as in struct msg_result */
    const char *session_id;
};

struct run_flow {
    GHashTable *activations; /* by key. A background one is removed when it ends */
    GHashTable *nodes;       /* struct node_state, by path */
    GPtrArray *turns;        /* all of them, background ones too */
    GPtrArray *closing;      /* closed activations that may still have an actor or a request */
    GPtrArray *isolations;   /* in the order that they began */
    GArray *outputs;         /* struct yielded */
};

struct run_leases {
    GHashTable *by_epoch;
    size_t held[LEASE_NOTIFY + 1]; /* by kind */
    GArray *affinities;            /* struct workspace_affinity, oldest first */
};

/* What a run has spent and may spend. */
struct run_account {
    struct tally tally;
    struct ceilings ceilings; /* that commands have set, beside those of its file */
    GHashTable *calls;        /* by id */
    int64_t held_nanousd;
    GHashTable *script_replies; /* how many each agent has been given, by its name */
    bool warned, exceeded;      /* each is announced once for the run's own budget */
};

struct run_approvals {
    GHashTable *by_id;
    GPtrArray *pending;
    /* A set of the digests of actions whose outcome is unknown. Running one again needs approval.
     */
    GHashTable *unknown_outcomes;
};

struct run_background {
    GPtrArray *activations; /* unfinished jobs and notifications, oldest first */
    GHashTable *jobs;       /* by key, finished ones too */
    GPtrArray *unannounced; /* struct job, in the order that they finished */
    bool had_timers;
};

/* A checkpoint's place in the journal. The newest comes first. */
struct checkpoint_mark {
    int64_t seq, run_seq;
    const struct checkpoint_mark *earlier;
};

/* What a run keeps only in order to write checkpoints. */
struct run_checkpoints {
    const struct checkpoint_mark *latest;
    int64_t task_seq, edit_seq; /* as in the record */
    int64_t call_lost_ms;       /* when a call was last lost */
};

/* What a conversation that was loaded from a checkpoint lacks. See checkpoint.h. */
struct run_skipped {
    int64_t run_seq;               /* of that checkpoint; 0 if the run was replayed whole */
    int64_t turns, messages;       /* how many at the start of the result's lists */
    struct checkpoint_fact chosen; /* why the records since are enough */
    /* A copy that was replayed whole, once something has needed one. It follows every record. */
    struct run *whole;
    bool is_damaged; /* so there can be no such copy */
};

/* What the broker knows of a run that is in memory. None of it is journaled. */
struct run_live {
    bool working;          /* a participant has something to do */
    bool awaits_admission; /* it would have, but for a budget or a rate limit */
    size_t leaving_actors; /* that are still ending children which they kept for it */
    GHashTable *parsed; /* the JSON values that templates have used, by the address of their text */
    GArray *waiters;    /* struct waiter */
    bool changed;       /* since the last flush */
    struct pipeline_cache *pipelines;        /* or NULL */
    struct shared_pipeline *shared_pipeline; /* the submission's, unless the run has its own copy */
    struct {
        bool is_running; /* and active */
        int64_t wakes_ms;
    } indexed;          /* what its row says */
    GPtrArray *listed;  /* the conversation as the result last listed it, or NULL */
    bool is_being_read; /* in several requests, so it is worth keeping though it has stopped */
    GQueue *resting_in;
    GList dirty, resting; /* its links in those queues; `data` is NULL while it is not in one */
    int64_t used_ms;
};

struct run {
    struct arena *arena;
    const char *id;
    int64_t number;  /* the seq of its first record */
    int64_t run_seq; /* of its latest record */
    int64_t started_ms, updated_ms;
    const struct record_run_started *submission;
    const struct pipeline *pipeline; /* the submission's, until it is reloaded */
    int64_t edited_at;               /* the run_seq of that reload, or 0 */
    const char *worker;              /* a private worker's id, or WORKER_FLEET */

    struct run_lifecycle lifecycle;
    struct run_conversation conversation;
    struct run_flow flow;
    struct run_leases leases;
    struct run_account account;
    struct run_approvals approvals;
    struct run_background background;
    struct replay_state *replay; /* NULL unless it is a replay */
    struct run_checkpoints checkpoints;
    struct run_skipped skipped; /* not journaled */
    struct run_live live;
};

/* `pipelines` may be NULL. */
struct run *run_create(const char *id, struct pipeline_cache *pipelines);
void run_destroy(struct run *run);

/* The bulk of a run's memory. For a long run, freeing it all at once would hold up the others. */
struct run_remains {
    GPtrArray *turns;
    struct arena *arena; /* NULL once nothing is left */
};
/* Destroys the rest of the run. */
struct run_remains run_dismantle(struct run *run);
void run_remains_free_some(struct run_remains *remains, size_t count);

/* Fails only on a record that cannot follow those before it. */
int run_apply(struct run *run, const struct record *record, struct error *err);

/* Each makes an empty one on first use. That needs no record, as an empty one means the same as
 * none. */
struct activation *run_activation(struct run *run, const char *key, const struct agent *agent);
struct node_state *run_node(struct run *run, const char *path);

/* The run itself, or its whole copy if it has one. */
const struct run *run_fullest(const struct run *run);
/* How many turns its result lists. */
int64_t run_turn_count(const struct run *run);

enum run_status run_status(const struct run *run);
bool run_is_conversation(const struct run *run);
bool run_is_on_fleet(const struct run *run);
/* True if it is done, failed or cancelled. */
bool run_has_finished(const struct run *run);
/* True if it is done or cancelled, or will be once its actors have let go. Nothing resumes it. */
bool run_is_closed(const struct run *run);
/* True if an actor holds the lease of one of its turns or jobs. */
bool run_has_actors_at_work(const struct run *run);
/* Fails unless the run can go on with the edited pipeline. That may leave out a delegate or a
 * receiver that has no work left. */
int run_check_edit(const struct run *run, const struct pipeline *edited, struct error *err);
/* The wall time at which its next timer is due, or 0. */
int64_t run_wakes_ms(const struct run *run);
/* How many notifications it has yet to deliver. */
size_t run_undelivered(const struct run *run);
/* Its own ceiling: the one that a command gave it, or else its file's. */
struct maybe_int run_ceiling(const struct run *run);
struct shared_budgets run_shared_budgets(const struct run *run);
#endif
