#include "actors/model/plain_chunk.h"

#include <string.h>

/* A function that takes `at` returns what follows the part that it has read. It returns NULL if
 * that part is not plain, and so may or may not be JSON. */

/* What a member is to the decoder. The texts come first, since they index a scan's spans. */
enum use {
    CONTENT,
    REASONING_CONTENT,
    REASONING,
    FINISH_REASON,
    TEXT_COUNT,
    CHOICES = TEXT_COUNT,
    DELTA,
    IGNORED,
    OBJECT_TYPE, /* ignored, unless it is "error" */
    UNKNOWN,     /* plain only if it is null */
};

struct key {
    const char *name;
    size_t length;
    enum use use;
};
#define KEY(name, use)                                                                             \
    {                                                                                              \
        name, sizeof(name) - 1, use                                                                \
    }

static const struct key chunk_keys[] = {
    KEY("choices", CHOICES),      KEY("id", IGNORED),
    KEY("object", OBJECT_TYPE),   KEY("created", IGNORED),
    KEY("model", IGNORED),        KEY("system_fingerprint", IGNORED),
    KEY("service_tier", IGNORED), KEY("provider", IGNORED),
    KEY("obfuscation", IGNORED),  {.use = UNKNOWN},
};
static const struct key choice_keys[] = {
    KEY("index", IGNORED),
    KEY("delta", DELTA),
    KEY("finish_reason", FINISH_REASON),
    KEY("native_finish_reason", IGNORED),
    {.use = UNKNOWN},
};
static const struct key delta_keys[] = {
    KEY("content", CONTENT),     KEY("role", IGNORED), KEY("reasoning_content", REASONING_CONTENT),
    KEY("reasoning", REASONING), {.use = UNKNOWN},
};

/* A string as it stands between its quotes. */
struct span {
    char *start;
    size_t length;
    bool has_escapes;
};

struct scan {
    struct span texts[TEXT_COUNT];
    bool has_choices, has_delta;
};

/* 0 for \u, which is left to the parser, and for what is no escape. */
static char unescaped(char letter)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    return meanings[(unsigned char)letter];
}

static char *read_string(char *at, struct span *span)
{
    if (*at++ != '"')
        return NULL;
    *span = (struct span){at};
    unsigned char all_bits = 0;
    for (unsigned char c; (c = (unsigned char)*at) != '"'; at++) {
        if (c < ' ' || (c == '\\' && !unescaped(*++at)))
            return NULL;
        span->has_escapes |= c == '\\';
        all_bits |= c;
    }
    span->length = (size_t)(at - span->start);
    return all_bits < 0x80 || g_utf8_validate_len(span->start, span->length, NULL) ? at + 1 : NULL;
}

/* Servers that are written in Python put a space after each colon and comma. */
static char *read_mark(char *at, char mark)
{
    return at && *at == mark ? at + 1 + (at[1] == ' ') : NULL;
}

static char *read_whole_number(char *at)
{
    if (*at == '0')
        return at + 1;
    const char *start = at;
    while (*at >= '0' && *at <= '9')
        at++;
    return at > start ? at : NULL;
}

static char *read_key(char *at, const struct key *keys, enum use *use)
{
    struct span name;
    if (!(at = read_string(at, &name)))
        return NULL;
    while (keys->name &&
           (keys->length != name.length || memcmp(keys->name, name.start, name.length) != 0))
        keys++;
    *use = keys->use;
    return read_mark(at, ':');
}

/* Any value but the choices and the delta. */
static char *read_scalar(char *at, enum use use, struct span *span)
{
    *span = (struct span){0};
    if (*at == 'n')
        return strncmp(at, "null", strlen("null")) == 0 ? at + strlen("null") : NULL;
    if (use == UNKNOWN || (use == OBJECT_TYPE && strncmp(at, "\"error", strlen("\"error")) == 0))
        return NULL;
    return *at != '"' && use == IGNORED ? read_whole_number(at) : read_string(at, span);
}

static char *read_members(char *at, const struct key *keys, struct scan *scan);

/* Of two members with one name, the parser keeps the later. So does this for a text, but it leaves
 * a second object to the parser. */
static char *read_inner_object(char *at, const struct key *keys, bool *was_seen, struct scan *scan)
{
    if (*was_seen || *at++ != '{')
        return NULL;
    *was_seen = true;
    return *at == '}' ? at + 1 : read_members(at, keys, scan);
}

static char *read_value(char *at, enum use use, struct scan *scan)
{
    struct span ignored;
    if (use == DELTA)
        return read_inner_object(at, delta_keys, &scan->has_delta, scan);
    if (use != CHOICES)
        return read_scalar(at, use, use < TEXT_COUNT ? &scan->texts[use] : &ignored);
    at = *at == '[' ? read_inner_object(at + 1, choice_keys, &scan->has_choices, scan) : NULL;
    return at && *at == ']' ? at + 1 : NULL;
}

/* One or more, and the closing brace. */
static char *read_members(char *at, const struct key *keys, struct scan *scan)
{
    for (enum use use; at && (at = read_key(at, keys, &use)); at = read_mark(at, ',')) {
        at = read_value(at, use, scan);
        if (at && *at == '}')
            return at + 1;
    }
    return NULL;
}

static void find_envelope(char *chunk, GString *envelope)
{
    char *end = chunk + 1;
    struct span ignored;
    enum use use;
    for (char *at; (at = read_key(end, chunk_keys, &use)) && use != CHOICES &&
                   (at = read_mark(read_scalar(at, use, &ignored), ',')) && *at == '"';)
        end = at;
    g_string_append_len(g_string_truncate(envelope, 0), chunk, end - chunk);
}

static const char *text_of(struct span span)
{
    if (!span.length)
        return "";
    char *end = span.start + span.length;
    char *to = span.has_escapes ? span.start : end;
    for (const char *from = to; from < end; from++)
        *to++ = (char)(*from == '\\' ? unescaped(*++from) : *from);
    *to = '\0';
    return span.start;
}

bool plain_chunk_read(char *chunk, size_t size, GString *envelope, struct plain_chunk *plain)
{
    if (envelope->len <= 1 || size <= envelope->len ||
        memcmp(chunk, envelope->str, envelope->len) != 0 || chunk[envelope->len] != '"')
        find_envelope(chunk, envelope);
    struct scan scan = {0};
    if (read_members(chunk + envelope->len, chunk_keys, &scan) != chunk + size)
        return false;
    *plain =
        (struct plain_chunk){text_of(scan.texts[CONTENT]), text_of(scan.texts[REASONING_CONTENT]),
                             text_of(scan.texts[REASONING]), text_of(scan.texts[FINISH_REASON])};
    return true;
}
