/* fixture.h - what the tests of the model layer share. */
#ifndef TESTS_UNIT_MODEL_FIXTURE_H
#define TESTS_UNIT_MODEL_FIXTURE_H
#include "actors/model/decoder.h"
#include "actors/model/encoder.h"
#include "actors/model/model.h"
#include "common/base/loose_json.h"
#include "tests/unit/rows.h"

#define CHAT API_OPENAI_CHAT
#define RESPONSES API_OPENAI_RESPONSES
#define ANTHROPIC API_ANTHROPIC

/* The model "m", with a cap of 100 tokens and its key in LAB_KEY. */
struct model *fixture_model(struct arena *arena, const char *provider, enum api api);
struct provider *fixture_provider(struct model *model);

/* The text with " for each ', so that JSON in a table stays readable. NULL stays NULL. */
const char *quoted(struct arena *arena, const char *text);

struct response {
    int status; /* 200 if it is 0 */
    struct retry_advice advice;
    struct bytes body;
};

/* Feeds the body in steps of that size. What reaches on_text is appended to `shown`, if given. */
struct attempt fixture_decode(const struct model *model, struct response response, size_t step,
                              GString *shown, struct arena *arena);
/* A success whose body is written with ' for ". */
struct attempt fixture_decode_text(const struct model *model, const char *body,
                                   struct arena *arena);
#endif
