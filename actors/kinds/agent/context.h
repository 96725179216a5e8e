/* context.h - keeps an agent's prompt within its model's context window, by compacting or trimming
 * the lease's transcript. The broker journals and applies each change. */
#ifndef ACTORS_KINDS_AGENT_CONTEXT_H
#define ACTORS_KINDS_AGENT_CONTEXT_H
#include "actors/kinds/agent/call.h"
#include "actors/kinds/agent/reasoning.h"
#include "actors/runtime/lease.h"

struct context {
    struct lease *lease;
    struct http *http;
    const struct reasoner *reasoner;
    struct prompt base_prompt; /* with no entries */
    bool tools_may_differ;     /* from those of an earlier lease, as an MCP server's can */
    struct call_cache *cache;  /* for context_call_model */
};

enum context_fit {
    CONTEXT_FITS,   /* or the provider is the one to say that it does not */
    CONTEXT_FAILED, /* the turn cannot go on */
    CONTEXT_HALTED, /* the broker wants the lease back */
};

/* Makes room for that step's model call, if it is needed. It may read the transcript again. */
enum context_fit context_fit(const struct context *context, int64_t step, struct error *err);

/* The step's model call, as call_model makes it. Room is made first, and again each time that the
 * provider refuses the prompt as too long. */
struct attempt context_call_model(const struct context *context, int64_t step);
#endif
