/* truncation.h - tells from a server's token count that it cut a prompt without saying so. No I/O.
 *
 * Ollama makes a prompt fit by dropping the oldest messages, and then the start of what is left. It
 * counts only what the model read, and its OpenAI APIs have no way to turn that off. */
#ifndef ACTORS_KINDS_AGENT_TRUNCATION_H
#define ACTORS_KINDS_AGENT_TRUNCATION_H
#include "actors/model/model.h"

/* `window` is the size of the server's context in tokens, or 0 if that is not known. */
bool prompt_was_truncated(const struct prompt *prompt, int64_t counted_tokens, int64_t window);
#endif
