/* model_text.h - finds JSON, and calls that were not made as calls, in a model's text. No I/O. */
#ifndef ACTORS_KINDS_AGENT_MODEL_TEXT_H
#define ACTORS_KINDS_AGENT_MODEL_TEXT_H
#include <jansson.h>

#include "actors/model/model.h"

/* The JSON that a model wrote: the whole text, its only fenced block of JSON, or the only object
 * among its sentences. Caller owns it. *bare, if asked for, is the text of that JSON alone. */
json_t *parse_model_json(const char *text, const char **bare, struct arena *arena,
                         struct error *err);

/* The name of the offered tool that the text is a call to, or NULL. That happens when a model has
 * learnt another format than the one that its server parses. */
const char *find_written_call(const char *text, struct tool_offer_list tools);
#endif
