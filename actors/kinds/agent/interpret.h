/* interpret.h - turns a model's reply into a decision, whichever API it came through. No I/O.
 *
 * What can be meant in only one way is taken so. A reply that is not an answer is a fault, which
 * the step loop sends back to the model. */
#ifndef ACTORS_KINDS_AGENT_INTERPRET_H
#define ACTORS_KINDS_AGENT_INTERPRET_H
#include "actors/kinds/agent/reasoning.h"
#include "common/schema/schema.h"

struct interpreter {
    const struct reasoner *reasoner;
    struct tool_offer_list tools;
    const struct schema *output_schema; /* or NULL */
    int64_t max_tokens;
};

/* The actions' arguments are what will run, and are not yet checked against their tools. */
struct decision interpret_reply(const struct interpreter *interpreter, const struct reply *reply,
                                int64_t step, struct arena *arena);
#endif
