/* kinds.h - the kinds of participant, and what each can do. The broker asks this table, and never
 * which kind it has. */
#ifndef COMMON_PIPELINE_KINDS_H
#define COMMON_PIPELINE_KINDS_H
#include "common/protocol/types.h"

struct participant_kind {
    const char *name;
    /* A language model reads its transcript. So an item or a further round is introduced in words,
     * and an empty reply is no answer. */
    bool is_language_model;
    /* It reads only the last message, unless it has `input: json`. */
    bool reads_last_message;
    /* It runs the step loop, and so reports decisions, notes and trims. */
    bool has_step_loop;
    /* Each reply of its model is an entry of its transcript, and comes with a decision. */
    bool records_replies;
    /* It makes any number of model calls for a decision. Their replies are kept only until then, so
     * that a successor need not pay for them again. */
    bool recalls_replies;
    /* Unless it reports decisions, its whole turn is one effect with one intent. */
    bool turn_is_effect;
    /* It runs its own tools, and asks for a permit or only reports each call. It keeps its own
     * history in a session. */
    bool runs_own_tools;
    /* It makes its own model calls, so a turn reserves one allowance for all of them. */
    bool has_allowance;
    /* Its process is the user's: no worker starts it or kills it, and it shares no files. */
    bool is_self_hosted;
    /* It has no actor. Its turn is a flow of other participants. */
    bool has_flow;
    bool can_converse;
};

const struct participant_kind *kind_of(const struct agent *agent);

/* True if a turn that was begun and not seen to end may simply be taken again. */
bool agent_may_repeat_turn(const struct agent *agent);
#endif
