/* key_command.h - a provider's api_key_command: running it, and renewing the key that it prints. */
#ifndef ACTORS_KINDS_AGENT_KEY_COMMAND_H
#define ACTORS_KINDS_AGENT_KEY_COMMAND_H
#include "actors/model/model.h"
#include "actors/runtime/lease.h"

/* As model_attempt, in the lease's arena. If the provider has a key command and refuses its key,
 * which costs nothing, the request is sent once more with a fresh one. */
struct attempt attempt_with_key(struct lease *lease, struct http *http, const struct model *model,
                                const char *body, const struct call_hooks *hooks);
#endif
