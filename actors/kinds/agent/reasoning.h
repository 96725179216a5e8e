/* reasoning.h - the two ways in which a model can state its decisions. No I/O. */
#ifndef ACTORS_KINDS_AGENT_REASONING_H
#define ACTORS_KINDS_AGENT_REASONING_H
#include "actors/model/model.h"

/* What these return is in the arena, or borrowed from their arguments. */
struct reasoner {
    /* A prompt with no entries. */
    struct prompt (*base_prompt)(const struct agent *agent, struct tool_offer_list tools,
                                 struct arena *arena);
    struct entry_list (*format_transcript)(struct entry_list transcript, struct arena *arena);
    /* Of a reply that is whole. The actions have only an id, a tool and arguments. */
    struct decision (*interpret)(const struct reply *reply, int64_t step, struct arena *arena);
};

extern const struct reasoner native_reasoner; /* the provider's own tool calling */
extern const struct reasoner schema_reasoner; /* one JSON object for each step */

const struct reasoner *reasoner_of(const struct agent *agent);
#endif
