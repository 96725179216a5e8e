/* reasoning.h - the two ways in which a model can state its decisions. No I/O. */
#ifndef ACTORS_KINDS_AGENT_REASONING_H
#define ACTORS_KINDS_AGENT_REASONING_H
#include "actors/tools/offers.h"

/* What these return is in the arena, or borrowed from their arguments. */
struct reasoner {
    /* The instructions, tools and reply schema of every prompt, with no entries yet. */
    struct prompt (*base_prompt)(const struct agent *agent, struct tool_offer_list tools,
                                 struct arena *arena);
    /* The transcript as this kind of reasoning shows it to the model. */
    struct entry_list (*format_transcript)(struct entry_list transcript, struct arena *arena);
    /* Reads the decision from a complete reply. Its actions have only an id, a tool and
     * arguments. */
    struct decision (*interpret)(const struct reply *reply, int64_t step, struct arena *arena);
};

extern const struct reasoner native_reasoner; /* the provider's own tool calling */
extern const struct reasoner schema_reasoner; /* one JSON object for each step */

const struct reasoner *reasoner_of(const struct agent *agent);

/* The agent's base_prompt, with what its tools add. */
struct prompt reasoning_base_prompt(const struct agent *agent, struct offered offered,
                                    struct arena *arena);
#endif
