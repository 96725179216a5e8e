/* model.h - one attempt at one model call, on any provider. Retries and budgets are the caller's.
 */
#ifndef ACTORS_MODEL_MODEL_H
#define ACTORS_MODEL_MODEL_H
#include "actors/model/attempt.h"
#include "actors/model/prompt.h"

struct http;

/* The body of a single request, in the arena. For one after another, see encoder.h. */
const char *model_encode(const struct model *model, const struct prompt *prompt,
                         struct arena *arena);

/* Its SHA-256, in the arena. */
const char *model_body_digest(const char *body, struct arena *arena);

/* Sends a body from model_encode, with the key from this process's environment. What the attempt
 * points to is in the arena. */
struct attempt model_attempt(struct http *http, const struct model *model, const char *body,
                             const struct call_hooks *hooks, struct arena *arena);
#endif
