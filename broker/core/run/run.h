/* run.h - one run, as its records have left it. run_apply is the only writer of these structs,
 * apart from the fields marked "not journaled", which start empty after a restart. */
#ifndef BROKER_CORE_RUN_RUN_H
#define BROKER_CORE_RUN_RUN_H
#include "broker/core/peer.h"
#include "common/protocol/message.h"
#include "common/protocol/record.h"

/* What a set of model calls used. */
struct tally {
    int64_t cost_nanousd;
    int64_t unconfirmed_nanousd;
    int64_t input_tokens, cached_input_tokens, output_tokens;
    int64_t unknown_costs;  /* calls that cost_nanousd cannot speak for */
    int64_t unknown_usages; /* replies that came with no count of tokens */
};

/* One message of the conversation that participants share. */
struct utterance {
    int64_t id;
    const struct utterance *parent;
    int64_t depth; /* 1 for the task. A conversation starts from an empty root, at 0 */
    const char *text;
    struct turn *turn; /* that said it; NULL for the task or a prompt */
    enum prompt_source source;
    const struct activation *addressee; /* of a prompt */
    bool is_joined;                     /* it was first said in a branch */
};

/* An actor's right to work on a turn. */
struct lease {
    int64_t epoch;
    struct turn *turn;
    const char *actor, *worker;
    const char *workspace_id; /* in a fleet */
    int64_t pid;
    int64_t last_report;
    int64_t permit_report; /* the last that began a call of Claude Code's */
    bool held;
};

/* The shared budgets that a run draws on. Either may be NULL. */
#define SHARED_BUDGETS_MAX 2
struct shared_budgets {
    const char *names[SHARED_BUDGETS_MAX];
};

/* A model call that has been reserved, and that its actor has not yet settled. */
struct call {
    int64_t id;
    struct lease *lease;
    const struct model *model; /* NULL for Claude Code */
    struct shared_budgets budgets;
    struct maybe_int reserved_nanousd;
    struct tally presumed; /* what it was charged when it was given up as lost */
    int64_t presumed_seq;  /* and by which record; 0 while it is open */
};

struct approval {
    const struct record_approval_requested *request;
    struct activation *activation;
    int64_t time, seq;
    const struct record_approval_answered *answer;
    bool voided;
};

/* How far the actions of the latest decision have come. */
struct progress {
    const struct decision *decision;
    size_t results;
    int64_t open_intent;   /* the id of an action or command that was begun and has no result */
    const char *arguments; /* that it was begun with */
    struct approval **approvals; /* NULL, or for each action the one that it has not used up */
};

/* The latest trim of one agent's context. */
struct trim {
    int64_t id;
    const struct record_context_trimmed *record;
};

struct turn {
    int64_t id;
    struct activation *activation;
    const struct utterance *input;
    struct lease *lease; /* the latest */
    struct call *open_call;
    GPtrArray *entries; /* struct entry: what only this participant sees */
    struct progress progress;
    struct approval *permit; /* the latest that Claude Code asked for, until it is used up */
    const struct trim *trim;
    struct reply_list recalled; /* as in struct msg_assign */
    int64_t depth;              /* of its reply, where that was last put in the conversation */
    const struct turn *first;   /* the same agent's earliest turn in this conversation */
    bool began_tool;
    int64_t steps;
    int64_t retries; /* of its latest model call */
    struct tally tally;
    enum finish finish;
    const char *text;
};

struct job {
    const struct record_job_started *start;
    const struct record_job_finished *end; /* NULL while it runs */
    struct activation *owner;
    bool noted; /* its owner will not be woken for it; if it runs, it is to stop */

    /* Not journaled. */
    char *output_so_far;
};

/* What starts a participant's further turns by itself. */
struct alarms {
    const struct record_wakeup_scheduled *wakeup;
    int64_t beat_ms;      /* when `every` is next due, or 0 */
    int64_t last_beat_ms; /* when it last fired, or the first turn began */
    int64_t first_beat_ms;
    int64_t jobs_started, jobs_running, jobs_unannounced;
};

/* Something that needs actors: a participant at one place in the flow, who takes one turn or
 * more there; or an errand, which is a job or a notification and has a single turn. */
struct activation {
    const char *key;
    struct run *run;
    enum lease_kind lease_kind;
    const struct agent *agent;
    struct turn *turn; /* the latest */
    int deaths;        /* of its actors, in a row with no progress */
    const char *last_death;

    const struct utterance *input;  /* where the flow had come to */
    const struct utterance *goal;   /* what its open or next turn answers; NULL between turns */
    const struct utterance *head;   /* what a prompt would follow */
    const struct utterance *anchor; /* the task that `every` repeats */
    const struct utterance *reply;  /* of its latest turn that was done */
    const struct record_turn_halted *halt;
    const char *failure; /* until the run is resumed */
    int64_t streak;      /* turns since a person last spoke to it */
    struct alarms alarms;
    size_t pending; /* approvals */
    bool needs_review, yielded;
    const char *session_id;

    struct job *job;
    struct bytes event; /* to notify of */
    int64_t event_seq;

    /* Not journaled. */
    struct line *line;   /* that it waits in for an actor */
    GList *queued;       /* its place there */
    struct actor *actor; /* that is starting for it, or holds its lease */
    struct ask *ask;     /* its place in line for a model call */
};

/* How far the flow has come in a step, and what is to be yielded for it. */
struct passage {
    const struct utterance *conversation;
    struct activation **finals;
    size_t final_count;
};

struct each {
    struct texts items;
    struct passage *passed;
    size_t first, *following; /* a list of the items that are not done */
};

/* A parallel, repeat, route or for_each, at one place in the flow; or one item of a for_each. */
struct place {
    int64_t rounds;               /* that have started */
    bool decided;                 /* a route has been taken, or a repeat has ended */
    const char *label;            /* of the case that a route has taken */
    size_t last_begun;            /* the highest item of a for_each that has begun, from 1 */
    bool begun;                   /* a turn has started within the item */
    const struct utterance *said; /* the item, or the last message of the join */

    /* Not journaled. It saves walking again what is done. */
    struct passage passed; /* once the step is done */
    int64_t round;         /* how many a walk of a repeat may skip */
    const struct utterance *before_round;
    struct each each;
};

/* What a run has yielded. */
struct yielded {
    const struct activation *activation;
    enum output_kind kind;
};

/* A participant has used the files of one workspace of a fleet. */
struct stay {
    const struct agent *agent;
    const char *workspace_id;
};

/* A client that asked to be answered when the run comes to rest. */
struct waiter {
    struct peer peer;
    int64_t request;
    struct msg_show show;
};

struct run {
    struct arena *arena;
    const char *id;
    int64_t number; /* the seq of its first record */
    int64_t run_seq;
    int64_t started_ms, updated_ms;
    const struct record_run_started *submission;
    const struct pipeline *pipeline; /* the submission's, until it is edited */
    int64_t edited_at, cleared_at;   /* a run_seq, or 0 */
    const char *worker;

    enum run_status stopped; /* RUN_NONE unless it is paused or finished */
    enum pause_reason reason;
    const char *error;
    struct outcome_of_turn last_outcome, prompt_outcome; /* as in struct msg_result */
    const struct record_run_stopping *stopping;
    const char *failure; /* of a branch, while the others finish */
    bool had_alarms;
    bool held_back; /* no turn starts by itself */

    const struct utterance *task, *latest;
    const char *title;                                   /* the task, or the first prompt */
    GHashTable *utterances, *leases, *calls, *approvals; /* by id */
    GHashTable *activations, *jobs;                      /* by key; no finished errand is here */
    GHashTable *places;                                  /* by key */
    GHashTable *doubts; /* a set: the digests of actions whose outcome is unknown */
    GPtrArray *all_turns;
    GPtrArray *turns;              /* those that its result lists */
    GPtrArray *pending;            /* struct approval */
    GPtrArray *errands;            /* struct activation: the unfinished ones, oldest first */
    GPtrArray *unannounced;        /* struct job, in the order that they finished */
    GArray *stays;                 /* struct stay, oldest first */
    GArray *outputs;               /* struct yielded */
    size_t held[LEASE_NOTIFY + 1]; /* leases, by duty */
    const char *session_id;

    struct tally tally;
    struct ceilings ceilings;
    int64_t held_nanousd;
    bool warned, exceeded; /* of its own budget */

    /* Not journaled. */
    bool working;    /* a participant has something to do */
    bool in_line;    /* or would have, but for a budget or a rate limit */
    size_t leaving;  /* actors that are ending its children */
    GArray *waiters; /* struct waiter */
    bool changed;    /* since the index was written */
    GList resting;   /* its place among the runs that may be forgotten */
    int64_t used_ms;
};

struct run *run_create(const char *id);
void run_destroy(struct run *run);

/* Fails only on a record that does not follow from those before it. */
int run_apply(struct run *run, const struct record *record, struct error *err);

/* Made on first use. An activation with no record says nothing, so this is no change of state. */
struct activation *run_activation(struct run *run, const char *key, const struct agent *agent);
/* The same. */
struct place *run_place(struct run *run, const char *key);
/* NULL if the activation has no such job. */
struct job *activation_job(const struct activation *activation, const char *id);

enum run_status run_status(const struct run *run);
bool run_is_conversation(const struct run *run);
bool run_is_on_fleet(const struct run *run);
bool run_has_finished(const struct run *run);
/* True if it is done or cancelled, or will be once its actors have let go. Nothing resumes it. */
bool run_is_closed(const struct run *run);
/* When a timer next has work for it, or 0. */
int64_t run_wakes_ms(const struct run *run);
size_t run_undelivered(const struct run *run);
struct maybe_int run_ceiling(const struct run *run);
struct shared_budgets run_shared_budgets(const struct run *run);

/* NULL unless its latest turn has not ended. */
struct turn *activation_open_turn(const struct activation *activation);
/* NULL unless an actor is working on it. */
struct lease *activation_held_lease(const struct activation *activation);
/* True if its command may have run, and may not simply be run again. */
bool activation_is_in_doubt(const struct activation *activation);
/* True if a wakeup or a job is still to start a turn. */
bool activation_has_alarms(const struct activation *activation);
/* When `every` next starts a turn, or 0. It starts none in a run that must fail. */
int64_t activation_beat_ms(const struct activation *activation);
/* True if it has taken `max_turns` turns in a row. */
bool activation_is_out_of_turns(const struct activation *activation);
/* True if a turn that is not done leaves it ready for the next, and does not fail the run. */
bool activation_outlives_failure(const struct activation *activation);
/* The first action with no result, or NULL. */
const struct action *turn_next_action(const struct turn *turn);

static inline bool approval_is_pending(const struct approval *approval)
{
    return !approval->answer && !approval->voided;
}

struct maybe_int tally_cost(const struct tally *tally);
#endif
