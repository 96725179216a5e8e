#include "actors/model/chat_shortcuts.h"

#include <string.h>

#include "common/base/loose_json.h"

char *chat_skip_envelope(char *chunk)
{
    char *choices = strstr(chunk, "\"choices\":");
    if (!choices)
        return chunk;
    size_t length = (size_t)(choices - chunk);
    if (memchr(chunk + 1, '{', length) || memmem(chunk, length, "\"error\"", strlen("\"error\"")))
        return chunk;
    choices[-1] = '{';
    return choices - 1;
}

/* "" if the chunk has more than text. */
static const char *only_text(json_t *parsed)
{
    json_t *choice = json_array_get(member(parsed, "choices"), 0);
    if (member(choice, "finish_reason") || member(parsed, "usage") || member(parsed, "x_groq"))
        return "";
    json_t *delta = member(choice, "delta");
    const char *key;
    json_t *value;
    json_object_foreach (delta, key, value)
        if (!json_is_null(value) && !g_str_equal(key, "content") && !g_str_equal(key, "role"))
            return "";
    return member_text(delta, "content");
}

void chunk_template_learn(struct chunk_template *chunk_template, const char *chunk, size_t size,
                          json_t *parsed)
{
    const char *text = only_text(parsed);
    /* With nothing escaped or repaired, the text stands in the chunk just as it was read. */
    if (!*text || memchr(chunk, '\\', size) || !g_utf8_validate_len(chunk, size, NULL))
        return;
    g_autofree char *quoted = g_strconcat("\"", text, "\"", NULL);
    const char *found = strstr(chunk, quoted);
    if (!found || strstr(found + 1, quoted))
        return;
    chunk_template->gap = (size_t)(found + 1 - chunk);
    g_string_erase(g_string_assign(chunk_template->rest, chunk), (gssize)chunk_template->gap,
                   (gssize)strlen(text));
}

const char *chunk_template_match(const struct chunk_template *chunk_template, char *chunk,
                                 size_t size)
{
    const GString *rest = chunk_template->rest;
    if (!rest->len || size <= rest->len || memcmp(chunk, rest->str, chunk_template->gap) != 0)
        return NULL;
    char *text = chunk + chunk_template->gap;
    size_t length = size - rest->len;
    if (memcmp(text + length, rest->str + chunk_template->gap, rest->len - chunk_template->gap) !=
            0 ||
        !g_utf8_validate_len(text, length, NULL))
        return NULL;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == '"' || text[i] == '\\')
            return NULL;
    text[length] = '\0';
    return text;
}
