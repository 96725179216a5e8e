/* model.h - one attempt at one model call, on any provider. Retries and budgets are the caller's.
 */
#ifndef ACTORS_MODEL_MODEL_H
#define ACTORS_MODEL_MODEL_H
#include "actors/model/attempt.h"
#include "actors/model/prompt.h"

struct http;

/* Sends a body from encoder.h, with the key from this process's environment. What the attempt
 * points to is in the arena. */
struct attempt model_attempt(struct http *http, const struct model *model, const char *body,
                             const struct call_hooks *hooks, struct arena *arena);
#endif
