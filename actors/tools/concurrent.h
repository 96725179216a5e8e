/* concurrent.h - runs several of a toolbox's tools at the same time, each in its own thread. Only
 * the calling thread uses the tool context's wait hook. When that gives up, so does every tool. */
#ifndef ACTORS_TOOLS_CONCURRENT_H
#define ACTORS_TOOLS_CONCURRENT_H
#include "actors/tools/toolbox.h"

struct concurrent_calls;

struct ended_call {
    size_t index; /* among the actions */
    struct tool_result result;
    int64_t duration_ms;
};
struct ended_calls LIST_OF(struct ended_call);

/* Borrows its arguments. */
struct concurrent_calls *concurrent_start(struct toolbox *toolbox,
                                          const struct tool_context *tool_context,
                                          struct action_list actions);
/* Waits for the next calls to end. The list is empty once all have, and lasts as long as `calls`.
 */
struct ended_calls concurrent_wait(struct concurrent_calls *calls);
/* Only after every call has ended. */
void concurrent_destroy(struct concurrent_calls *calls);
#endif
