#include "actors/loader/inline_schema.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/json.h"
#include "common/schema/schema.h"

/* What a part of a schema is, as far as it takes to find the keyword "type". */
enum meaning { MEANS_SCHEMA, MEANS_NAMED_SCHEMAS, MEANS_TYPE, MEANS_DATA };

struct writer {
    struct loader *loader;
    GString *json;
    GRegex *number; /* as YAML 1.2 spells them */
};

static enum meaning meaning_within(enum meaning outer, const char *key)
{
    static const char *const named[] = {"properties", "patternProperties", "$defs", "definitions",
                                        NULL};
    static const char *const data[] = {"const", "enum", "default", "examples", NULL};
    if (!key || outer == MEANS_DATA)
        return outer;
    if (outer == MEANS_NAMED_SCHEMAS)
        return MEANS_SCHEMA;
    if (strcmp(key, "type") == 0)
        return MEANS_TYPE;
    if (g_strv_contains(named, key))
        return MEANS_NAMED_SCHEMAS;
    return g_strv_contains(data, key) ? MEANS_DATA : MEANS_SCHEMA;
}

static void write_string(struct writer *writer, const char *text)
{
    json_auto_t *string = json_string(text);
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    g_string_append(writer->json, quoted);
}

/* YAML also allows +1.5, 01.5, .5 and 5. for a decimal. The digits themselves are kept. */
static void write_decimal(GString *json, const char *text)
{
    if (*text == '-')
        g_string_append_c(json, '-');
    text += strspn(text, "+-");
    text += strspn(text, "0");
    if (!g_ascii_isdigit(*text))
        g_string_append_c(json, '0');
    for (; *text; text++)
        if (*text != '.' || g_ascii_isdigit(text[1]))
            g_string_append_c(json, *text);
}

static int write_number(struct writer *writer, const struct node *node)
{
    const char *text = node->text;
    int base = g_str_has_prefix(text, "0x") ? 16 : g_str_has_prefix(text, "0o") ? 8 : 10;
    char *end = NULL;
    errno = 0;
    int64_t integer = g_ascii_strtoll(base == 10 ? text : text + strlen("0x"), &end, (guint)base);
    if (!*end && !errno) {
        g_string_append_printf(writer->json, "%" PRId64, integer);
        return 0;
    }
    double real = g_ascii_strtod(text, &end);
    if (base != 10 || *end || !isfinite(real))
        return loader_fail(writer->loader, node, "JSON has no number %s; quote it, or remove it",
                           loader_quote(writer->loader, text));
    write_decimal(writer->json, text);
    return 0;
}

static int write_scalar(struct writer *writer, const struct node *node, enum meaning meaning)
{
    static const char *const truths[] = {"true", "True", "TRUE", NULL};
    static const char *const falsehoods[] = {"false", "False", "FALSE", NULL};
    if (node->is_plain && g_regex_match(writer->number, node->text, 0, NULL))
        return write_number(writer, node);
    if (node_is_null(node))
        g_string_append(writer->json, meaning == MEANS_TYPE && *node->text ? "\"null\"" : "null");
    else if (node->is_plain && g_strv_contains(truths, node->text))
        g_string_append(writer->json, "true");
    else if (node->is_plain && g_strv_contains(falsehoods, node->text))
        g_string_append(writer->json, "false");
    else
        write_string(writer, node->text);
    return 0;
}

static int write_node(struct writer *writer, const struct node *node, enum meaning meaning)
{
    if (node->kind == NODE_SCALAR)
        return write_scalar(writer, node, meaning);
    bool is_map = node->kind == NODE_MAP;
    g_string_append_c(writer->json, is_map ? '{' : '[');
    EACH (child, node->children) {
        if (child != node->children.items)
            g_string_append_c(writer->json, ',');
        if (is_map) {
            write_string(writer, child->key);
            g_string_append_c(writer->json, ':');
        }
        if (write_node(writer, child, meaning_within(meaning, child->key)) < 0)
            return -1;
    }
    g_string_append_c(writer->json, is_map ? '}' : ']');
    return 0;
}

/* The node that a JSON pointer leads to, or the last one on its way. */
static const struct node *node_at(const struct node *node, const char *pointer)
{
    g_auto(GStrv) segments = g_strsplit(*pointer ? pointer + 1 : "", "/", 0);
    for (char **segment = segments; *segment; segment++) {
        g_autoptr(GString) key = g_string_new(*segment);
        g_string_replace(key, "~1", "/", 0);
        g_string_replace(key, "~0", "~", 0);
        guint64 index = g_ascii_strtoull(key->str, NULL, 10);
        const struct node *next = node->kind == NODE_LIST && index < node->children.count
                                      ? &node->children.items[index]
                                      : node_member(node, key->str);
        if (!next)
            break;
        node = next;
    }
    return node;
}

/* In the loader's arena; NULL on failure. */
static const char *json_text_of(struct loader *loader, const struct node *node,
                                enum meaning meaning)
{
    g_autoptr(GString) json = g_string_new(NULL);
    g_autoptr(GRegex) number =
        g_regex_new("^(0x[0-9a-fA-F]++|0o[0-7]++|\\.(nan|NaN|NAN)|[-+]?(\\.(inf|Inf|INF)|"
                    "(\\.[0-9]++|[0-9]++(\\.[0-9]*+)?)([eE][-+]?[0-9]++)?))\\z",
                    0, 0, NULL);
    if (write_node(&(struct writer){loader, json, number}, node, meaning) < 0)
        return NULL;
    return arena_text(loader->source.arena, json->str);
}

int read_json(struct loader *loader, const struct node *node, void *slot)
{
    const char **text = slot;
    *text = json_text_of(loader, node, MEANS_DATA);
    return *text ? 0 : -1;
}

int read_schema(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_map(loader, node, "{type: object, properties: {text: {type: string}}}") < 0)
        return -1;
    const char *text = json_text_of(loader, node, MEANS_SCHEMA);
    if (!text)
        return -1;
    json_auto_t *document = json_read(text, 0, NULL);
    g_assert(document);
    struct error refusal;
    g_autofree char *location = NULL;
    g_autoptr(Schema) schema = schema_compile_locating(document, &location, &refusal);
    if (!schema)
        return loader_fail(loader, node_at(node, location), "in %s %s", node->key, refusal.text);
    *(const char **)slot = text;
    return 0;
}
