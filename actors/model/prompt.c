#include "actors/model/prompt.h"

#include <string.h>

#include "common/base/sha256.h"

#define DIGEST_DIGITS 16

static void hash_text(struct sha256_ctx *context, const char *text)
{
    text = text ? text : "";
    sha256_update(context, strlen(text) + 1, (const uint8_t *)text);
}

const char *prompt_digest(const struct prompt *prompt, struct arena *arena)
{
    struct sha256_ctx context;
    sha256_init(&context);
    hash_text(&context, prompt->instructions);
    hash_text(&context, prompt->reply_schema);
    EACH (tool, prompt->tools) {
        hash_text(&context, tool->name);
        hash_text(&context, tool->description);
        hash_text(&context, tool->parameters);
    }
    return arena_bytes(arena, sha256_so_far(&context).text, DIGEST_DIGITS);
}
