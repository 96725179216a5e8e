/* openai_retries.h - finds the run that a retry repeats. OpenAI's clients send no idempotency key,
 * but they mark a retry with a header. */
#ifndef ACTORS_WEB_ADAPTERS_OPENAI_RETRIES_H
#define ACTORS_WEB_ADAPTERS_OPENAI_RETRIES_H
#include "actors/web/exchange.h"

/* The id of the run for a request: for a retry, that of the latest one with the same token name and
 * body, and otherwise a new one. It adds to `metadata` what a later gateway can find the run by.
 * NULL if it has responded with 503. */
const char *openai_retries_choose_run(struct exchange *exchange, const char *fingerprint,
                                      json_t *metadata);
#endif
