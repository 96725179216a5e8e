/* story.h - a run's events, folded into the tree that people read. `troupe show` prints it and the
 * dashboard draws it. No I/O. */
#ifndef ACTORS_STORY_STORY_H
#define ACTORS_STORY_STORY_H
#include "common/protocol/record.h"

enum story_kind {
    STORY_RUN,
    STORY_GROUP, /* a parallel, repeat, route, for_each or isolated step */
    STORY_PART,  /* one of its branches, rounds, cases or items */
    STORY_TURN,
    STORY_PROMPT,
    STORY_CALL, /* one attempt at a model call, with its reply */
    STORY_SUMMARY,
    STORY_ANSWER, /* the turn's answer, where no call's reply has it */
    STORY_TOOL,
    STORY_COMMAND,
    STORY_APPROVAL,
    STORY_JOB,
    STORY_PATCH, /* what an isolated step changed */
    STORY_NOTE,
    STORY_ERROR,
};
extern const char *const story_kind_names[];

/* The states that a group takes from its turns, the most pressing first. */
enum story_tally { TALLY_RUNNING, TALLY_WAITING, TALLY_FAILED, TALLY_PAUSED, TALLY_COUNT };

struct story_cost {
    int64_t nanousd, unconfirmed_nanousd;
    int64_t input_tokens, cached_input_tokens, output_tokens;
    int64_t unpriced_calls;
};

struct story_node {
    int64_t id;      /* its index in the story's nodes; the same events give the same ids */
    int64_t changed; /* the seq of the last event that changed it */
    enum story_kind kind;
    struct story_node *parent;
    GPtrArray *children; /* in reading order, or NULL */
    int64_t number;      /* of a part, from 1; for a call or a turn, its id in the events */
    int64_t request;     /* of a call or a summary: which of the run's model calls, from 1 */
    int64_t start_ms, end_ms;
    const char *label, *state, *text;
    const char *place;     /* of a group, part or turn, in the notation of an activation */
    const char *arguments; /* of a tool */
    const char *reasoning; /* of a call */
    const char *handoff;   /* of a turn: who takes over */
    const char *error;
    int64_t retry_ms;
    bool is_fallback;
    struct attachment_list attachments;
    struct story_cost cost; /* with that of everything below it */
    int64_t tally[TALLY_COUNT];
};

typedef struct story {
    struct arena *arena;
    GPtrArray *nodes; /* the first is the run, and a parent comes before its children */
    const struct pipeline *pipeline;
    bool is_conversation;
    int64_t seq, time_ms; /* of the last event */
    int64_t pipeline_seq;

    /* For the fold. */
    GHashTable *by_key;
    GPtrArray *open_turns;
    struct story_node *latest_turn;
    int64_t requests;
    bool is_stopping;
} Story;

struct story *story_create(void);
void story_destroy(struct story *story);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Story, story_destroy)

/* Takes one run's records in order, and ignores any that it has had. */
void story_feed(struct story *story, const struct record *record);

/* A group or a part that has no state of its own has that of its turns. NULL if it has none. */
const char *story_state(const struct story_node *node);
#endif
