#include "actors/model/prompt.h"

#include <string.h>

#define DIGEST_DIGITS 16

static void hash_text(GChecksum *checksum, const char *text)
{
    text = text ? text : "";
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

const char *prompt_digest(const struct prompt *prompt, struct arena *arena)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    hash_text(checksum, prompt->instructions);
    hash_text(checksum, prompt->reply_schema);
    EACH (tool, prompt->tools) {
        hash_text(checksum, tool->name);
        hash_text(checksum, tool->description);
        hash_text(checksum, tool->parameters);
    }
    return arena_bytes(arena, g_checksum_get_string(checksum), DIGEST_DIGITS);
}
