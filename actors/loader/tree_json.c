/* tree_json.c - jansson validates and decodes, but keeps no positions; this walk supplies them. */
#include <jansson.h>
#include <string.h>

#include "actors/loader/tree_builder.h"

#define BETWEEN_VALUES " \t\r\n,:"

static int read_string(struct builder *builder, size_t line, const char *start, size_t *length)
{
    const char *end = start + 1;
    while (*end != '"')
        end += *end == '\\' ? 2 : 1;
    *length = (size_t)(end + 1 - start);
    json_auto_t *string = json_loadb(start, *length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    g_assert(string);
    struct bytes text = {json_string_value(string), json_string_length(string)};
    return builder_scalar(builder, line, text, false, NULL);
}

static int read_token(struct builder *builder, size_t line, const char *start, size_t *length)
{
    switch (*start) {
    case '{':
        return builder_open(builder, line, NODE_MAP, NULL);
    case '[':
        return builder_open(builder, line, NODE_LIST, NULL);
    case '}':
    case ']':
        return builder_close(builder);
    case '"':
        return read_string(builder, line, start, length);
    default:
        while (!strchr(BETWEEN_VALUES "]}", start[*length]))
            ++*length;
        return builder_scalar(builder, line, (struct bytes){start, *length}, true, NULL);
    }
}

int tree_read_json(const struct source *source, struct builder *builder)
{
    size_t line = 1;
    for (const char *at = source->text; *at;) {
        size_t length = 1;
        if (!strchr(BETWEEN_VALUES, *at) && read_token(builder, line, at, &length) < 0)
            return -1;
        line += *at == '\n';
        at += length;
    }
    return 0;
}
