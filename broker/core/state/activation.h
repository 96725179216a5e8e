/* activation.h - the parts of a run: activations, their turns, and what happens within a turn.
 *
 * An activation is something that needs actors. Usually that is one participant at one node of the
 * flow, where it takes one turn or more. A job or a notification is a background activation, which
 * has no node and a single turn.
 *
 * A delegate is a child activation, with a conversation of its own. Its key is its parent's, then
 * "@" and the id of the parent's intent. The steps of a sub-pipeline are children too: their paths
 * start with the key of that participant, then "@" and the id of its turn. */
#ifndef BROKER_CORE_STATE_ACTIVATION_H
#define BROKER_CORE_STATE_ACTIVATION_H
#include "common/protocol/message.h"
#include "common/protocol/record.h"

/* An activation whose actors die this often in a row, with no progress, is given up. */
#define DEATHS_MAX 3

/* What a set of model calls used. */
struct tally {
    int64_t cost_nanousd;
    int64_t unconfirmed_nanousd;
    int64_t input_tokens, cached_input_tokens, output_tokens;
    int64_t unknown_costs;  /* how many of the calls have no known cost */
    int64_t unknown_usages; /* how many replies came with no count of tokens */
};

/* An item of a for_each, for the messages that follow it. */
struct item {
    const char *json;
    const struct item *outer; /* of the for_each around that one, or NULL */
    /* If the list is long: the reply that holds it, and what is sent in its place. */
    const struct message *list;
    const char *shortened_list;
};

/* One message of the conversation that participants share. Messages form a tree, since branches
 * continue from the same parent. */
struct message {
    int64_t id; /* the run_seq of the record that added it */
    const struct message *parent;
    const struct message *root; /* the task of the run, of a delegate or of a sub-pipeline */
    int64_t depth;              /* 1 for the task. A conversation starts from an empty root, at 0 */
    const char *text;
    const char *inputs;      /* of a root: a JSON object, or NULL */
    const char *arguments;   /* of a delegate's root: those of the call */
    const struct item *item; /* of the innermost for_each around it, or NULL */
    struct turn *turn;       /* that gave it as its reply; NULL for the task or a prompt */
    enum prompt_source source;
    const struct activation *addressee; /* of a prompt */
    bool is_joined;                     /* it is a copy of a message from a branch */
    struct attachment_list attachments;
    const struct isolation *isolation;     /* the isolated step whose diff it is, or NULL */
    const struct outcome_of_turn *outcome; /* of a person's prompt, once its turn has ended */
};

/* An actor's right to work on a turn. */
struct lease {
    int64_t epoch; /* the run_seq of the record that gave it */
    struct turn *turn;
    const char *actor, *worker;
    const char *workspace_id; /* in a fleet */
    int64_t pid;
    int64_t last_report;   /* the id of the latest report that was recorded */
    int64_t permit_report; /* the id of the latest that was allowed one of Claude Code's tools */
    bool held;             /* false once it has ended */
};

/* The names of the shared budgets that a run draws on: its file's and its batch's. Either may be
 * NULL. */
#define SHARED_BUDGETS_MAX 2
struct shared_budgets {
    const char *names[SHARED_BUDGETS_MAX];
};

/* A model call that has been reserved, and that its actor has not yet settled. */
struct call {
    int64_t id;
    struct lease *lease;
    const struct model *model; /* NULL for Claude Code, whose calls are its own */
    size_t fallback;           /* which of the agent's fallbacks that is, from 1 */
    int64_t max_tokens;        /* if a budget has made it lower than the model's */
    enum call_purpose purpose;
    size_t summarised_entries;
    int64_t held_tokens;  /* the input that a budget holds money for */
    int64_t script_reply; /* for a script: which of the agent's replies it gets, from 1 */
    struct shared_budgets budgets;
    struct maybe_int reserved_nanousd;
    /* A call whose actor has died is charged its whole reservation. A late report replaces that. */
    struct tally presumed;
    int64_t presumed_seq; /* of the record that made that charge; 0 while the call is open */
    int64_t presumed_ms;  /* its time */
};

/* The failed attempts at a turn's next model call. */
struct attempts {
    int64_t count;
    uint64_t given_up;      /* a bit for the agent's model, and for each fallback */
    int64_t gave_up_report; /* the id of the report whose failure left no model to try */

    /* Of the model that failed last. */
    size_t fallback;
    int64_t failures, retries_used;
    int64_t failed_ms, failed_seq; /* the wall time and the seq of its latest failure */
    int64_t retry_ms;
};

static inline bool attempts_gave_up_on(const struct attempts *attempts, size_t fallback)
{
    return attempts->given_up >> fallback & 1;
}

/* A request to a person, and what became of it. */
struct approval {
    const struct record_approval_requested *request;
    struct activation *activation;
    int64_t time, seq;
    const struct record_approval_answered *answer;
    bool voided;
};

/* How far one action of a decision has come. */
struct action_state {
    struct approval *approval;  /* until its intent has used it */
    struct approval *question;  /* that a call of ask_user has put */
    int64_t intent;             /* the id of the record that began it, or 0 */
    const char *arguments;      /* that it was begun with */
    struct activation *child;   /* the delegate that does it */
    const struct entry *result; /* NULL until it has one */
};

/* How far a turn has come with its latest decision. */
struct progress {
    const struct decision *decision;
    struct action_state *actions; /* one for each of the decision's */
    /* How many results are in the transcript. They enter it in the order of the actions. */
    size_t results;
    /* For a turn that is one effect: the id of the intent, while that has no result. */
    int64_t open_intent;
};

/* The latest trim of one agent's context. */
struct trim {
    int64_t id;
    const struct record_context_trimmed *record;
};

/* A limit on the size of one agent's older results. The newest limit comes first. */
struct result_limit {
    int64_t id;
    struct record_results_shortened record;
    const struct result_limit *earlier;
};

/* One participant's work on one input. It may take several leases, if its actors die or let go. */
struct turn {
    int64_t id;
    struct activation *activation;
    const struct agent *agent; /* as the pipeline defined it when the turn began */
    const struct message *input;
    const struct turn *first; /* the same agent's earliest turn in this conversation */
    struct lease *lease;      /* the latest */
    struct call *open_call;
    GPtrArray *entries; /* struct entry: the steps, which only this participant sees */
    struct progress progress;
    struct approval *permit;          /* the latest that Claude Code asked for, until it is used */
    const char *permitted_arguments;  /* of the latest tool call that Claude Code was allowed */
    struct approval *server_question; /* the latest that an MCP server asked */
    const struct trim *trim;
    const struct result_limit *result_limits;
    bool follows_cut_reply;     /* it tries again after a reply that was cut off at max_tokens */
    struct reply_list recalled; /* as in struct msg_assign */
    const char *briefing;       /* or NULL */
    bool began_tool;
    bool is_discarded; /* it failed, and the next attempt does not inherit its steps */
    int64_t steps, summaries;
    int64_t delegations;
    const char *handed_to; /* the participant that took over when it ended, or NULL */
    struct attempts attempts;
    const struct model *answered_by; /* the model that gave its latest reply */
    struct tally tally;
    enum finish finish; /* FINISH_NONE while it is open */
    const char *text;
    struct maybe_int exit_status; /* of a command that may fail */
    struct changes changes;       /* of the isolated step around it, when it ended */
    int64_t depth;                /* of its reply, or of that reply's latest joined copy */
};

/* A command that an agent has started in the background. */
struct job {
    const struct record_job_started *start;
    const struct record_job_finished *end; /* NULL while it runs */
    struct activation *owner;
    /* The owner has seen its end or has cancelled it, and so will not be woken for it. */
    bool noted;
    char *output_so_far; /* not journaled */
};

/* An activation's positions in the conversation. */
struct activation_messages {
    const struct message *input;  /* the last message when the flow reached it */
    const struct message *prompt; /* what its open or next turn answers; NULL between turns */
    const struct message *head;   /* what a further prompt would follow */
    const struct message *task;   /* what `every` repeats */
    const struct message *reply;  /* of its latest turn that was done */
};

/* What keeps an activation from going on. Resuming the run clears it. */
struct activation_trouble {
    const struct record_turn_halted *halt;
    const char *failure;
    const struct cause *failure_cause;
    int deaths; /* of its actors, in a row with no progress */
    const char *last_death;
};

struct activation_timers {
    const struct record_wakeup_scheduled *wakeup;
    int64_t interval_due_ms;   /* when `every` is next due, or 0 */
    int64_t interval_fired_ms; /* when it last fired */
    int64_t interval_start_ms; /* when the first turn began */
};

/* How many of the jobs that an activation owns are in each state. */
struct job_counts {
    int64_t started, running;
    int64_t unannounced; /* they have ended, and each will start a turn */
};

/* What the scheduler and the ledger know of an activation. None of it is journaled. */
struct activation_live {
    struct ready_queue *queue; /* in which it waits for an actor */
    GList *queue_link;
    struct actor *actor; /* that is starting for it, or holds its lease */
    struct call_request *call_request;
    int64_t troubled_ms; /* since when its providers have kept it waiting, or 0 */
    int64_t waited_ms;   /* for admission or a person, which its time limit does not count */
};

struct activation {
    const char *key; /* the path of its node, or for a background one a name of its own */
    struct run *run;
    enum lease_kind lease_kind;
    const struct agent *agent;      /* which changes at a handoff */
    const struct agent *step_agent; /* the one that its step or its delegation names */
    struct activation *parent, *first_child, *next_sibling;
    const char *parent_name; /* of the agent that started it, which may since have handed over */
    bool is_closed;          /* its parent no longer waits for it, so it starts nothing more */
    struct turn *turn;       /* the latest */

    /* For a participant. */
    struct activation_messages messages;
    struct activation_timers timers;
    struct job_counts jobs;
    int64_t unattended_turns; /* since a person last spoke to it */
    size_t pending_approvals;
    bool needs_review;      /* a person has not yet approved its reply */
    bool yielded;           /* its reply is among the run's outputs */
    const char *briefing;   /* of its latest turn that had one */
    const char *session_id; /* of Claude Code */

    /* For a job, and for a notification. */
    struct job *job;
    struct notification {
        struct bytes event;
        int64_t run_seq;
    } notification;

    struct activation_trouble trouble;
    struct activation_live live;
};

/* NULL unless its latest turn has not ended. */
struct turn *activation_open_turn(const struct activation *activation);
/* NULL unless an actor is working on it. */
struct lease *activation_held_lease(const struct activation *activation);
/* True if it has an actor, or is in a ready queue for one. */
bool activation_is_scheduled(const struct activation *activation);
/* True if its command or function may have had effects, and is not safe to run again. */
bool activation_has_unknown_outcome(const struct activation *activation);
/* True if it has a timer or a job that has yet to start a turn or to end. */
bool activation_may_wake(const struct activation *activation);
/* When `every` next starts a turn, or 0. It starts none in a run that must fail. */
int64_t activation_interval_due_ms(const struct activation *activation);
/* 0 for no limit. An agent with `every` sets it for those that it hands over to as well. */
int64_t activation_max_turns(const struct activation *activation);
/* True if it has taken `max_turns` turns in a row. */
bool activation_is_out_of_turns(const struct activation *activation);
/* True if it is the one that a conversation's prompts go to. */
bool activation_is_speaker(const struct activation *activation);
/* True if a turn that fails leaves it ready for the next, and does not fail the run. */
bool activation_outlives_failure(const struct activation *activation);
/* NULL if the activation owns no such job. */
struct job *activation_job(const struct activation *activation, const char *id);

bool turn_is_by(const struct turn *turn, const struct agent *agent);
/* The agent's latest reply up to `last` that is not a joined copy, or NULL. */
const struct message *conversation_last_by(const struct message *last, const struct agent *agent);
/* True if that participant took the turn, or handed its step over to the one that did. */
bool turn_answers_for(const struct turn *turn, const char *name);
/* The state of the first action with no result, or NULL. */
struct action_state *turn_next_state(const struct turn *turn);
/* The first action with no result, or NULL. */
const struct action *turn_next_action(const struct turn *turn);

static inline bool approval_is_pending(const struct approval *approval)
{
    return !approval->answer && !approval->voided;
}

struct maybe_int tally_cost(const struct tally *tally);
#endif
