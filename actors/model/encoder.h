/* encoder.h - builds the bodies of an agent's requests. Each step repeats the history of the last,
 * so an encoder keeps that part's JSON and its digest, and encodes only what is new. It compares
 * the history with a copy first, so a body depends only on its model and prompt. No I/O. */
#ifndef ACTORS_MODEL_ENCODER_H
#define ACTORS_MODEL_ENCODER_H
#include "actors/model/prompt.h"
#include "common/base/sha256.h"

typedef struct encoder Encoder;

struct encoder *encoder_create(void);
void encoder_destroy(struct encoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Encoder, encoder_destroy)

struct encoded_request {
    const char *body; /* good until the encoder is used again */
    struct sha256_text sha256;
    size_t reused_bytes; /* of the body, which did not have to be encoded */
};

struct encoded_request encoder_encode(struct encoder *encoder, const struct model *model,
                                      const struct prompt *prompt);
/* The body of a single request, in the arena. */
const char *model_encode(const struct model *model, const struct prompt *prompt,
                         struct arena *arena);
#endif
