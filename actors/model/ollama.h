/* ollama.h - what Ollama tells only through its own API. */
#ifndef ACTORS_MODEL_OLLAMA_H
#define ACTORS_MODEL_OLLAMA_H
#include "actors/model/attempt.h"
#include "actors/net/http.h"

/* The size of the context, in tokens, that the model is loaded with. That is a setting of the
 * server, and usually far below what the model could take. 0 if the server does not say. */
int64_t ollama_context_tokens(struct http *http, const struct model *model,
                              const struct call_hooks *hooks);
#endif
