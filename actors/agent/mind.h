/* mind.h - what the step loop needs from an agent. The loop owns the transcript, the limits, loop
 * detection and the journal; a mind only decides and executes. */
#ifndef ACTORS_AGENT_MIND_H
#define ACTORS_AGENT_MIND_H
#include "common/protocol/types.h"

enum thought_kind {
    THOUGHT_DECIDED,
    THOUGHT_TOO_LONG, /* the loop trims the transcript and asks again */
    THOUGHT_FAILED,
    THOUGHT_HALTED, /* the broker wants the lease back */
};

struct thought {
    enum thought_kind kind;
    const struct reply *reply; /* these three when it is DECIDED */
    const struct usage *usage;
    struct decision decision;
    double share;      /* TOO_LONG: how much of the transcript to keep */
    const char *error; /* FAILED; or TOO_LONG, for when nothing can be trimmed */
};

/* What these return must last as long as the lease. */
struct mind {
    void *self;
    /* With may_trim false, a trim would drop nothing. */
    struct thought (*decide)(void *self, struct entry_list transcript, int64_t step, bool may_trim);
    struct action_result (*execute)(void *self, const struct action *action);
    /* The same for the same call; and the same for calls that differ only by noise. The category
     * may be NULL. The loop frees both. */
    char *(*action_signature)(void *self, const struct action *action);
    char *(*action_category)(void *self, const struct action *action);
};
#endif
