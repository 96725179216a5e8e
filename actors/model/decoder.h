/* decoder.h - turns one HTTP response, streamed or not, into an attempt. No I/O. */
#ifndef ACTORS_MODEL_DECODER_H
#define ACTORS_MODEL_DECODER_H
#include "actors/model/attempt.h"
#include "actors/model/retry.h"
#include "actors/net/http.h"

typedef struct decoder Decoder;

/* Borrows both. */
struct decoder *decoder_create(const struct model *model, const struct call_hooks *hooks);
void decoder_destroy(struct decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, decoder_destroy)

void decoder_start(struct decoder *decoder, int status, struct retry_advice advice);
enum http_reading decoder_feed(struct decoder *decoder, const char *bytes, size_t size);

/* `result` and `cause` are from http_send. A whole reply stands, however the request ended. */
struct attempt decoder_finish(struct decoder *decoder, struct http_result result, const char *cause,
                              struct arena *arena);
#endif
