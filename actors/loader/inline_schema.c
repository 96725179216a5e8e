#include "actors/loader/inline_schema.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "actors/loader/named_file.h"
#include "common/base/json.h"
#include "common/schema/schema.h"

#define SCHEMA_FILES_MAX 100
#define FILE_POINTER "/$defs/file-"

/* What a part of a schema is, as far as it takes to find the keywords "type" and "$ref". */
enum meaning { MEANS_SCHEMA, MEANS_NAMED_SCHEMAS, MEANS_TYPE, MEANS_REFERENCE, MEANS_DATA };

/* A file that a $ref names. Its schema becomes one of the $defs, so that the whole stands alone. */
struct schema_file {
    const struct source *source;
    const struct node *root;
    const char *identity; /* its real path */
    const char *pointer;  /* to where it is put; empty if it is the whole schema */
};

struct writer {
    struct loader *loader;
    struct schema_file file; /* that is being written */
    GArray *files;           /* struct schema_file: the schema itself, then those that it names */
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
    if (strcmp(key, "$ref") == 0)
        return MEANS_REFERENCE;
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
        return source_fail(writer->file.source, node->line,
                           "JSON has no number %s; quote it, or remove it",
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

/* Reads the file that `node` names, unless it is among the writer's. */
static const struct schema_file *find_file(struct writer *writer, const struct node *node,
                                           const char *path)
{
    struct arena *arena = writer->loader->source.arena;
    const struct source *source = named_file_read(writer->loader, writer->file.source, node, path);
    if (!source)
        return NULL;
    g_autofree char *real = realpath(source->path, NULL);
    for (guint i = 0; i < writer->files->len; i++)
        if (real &&
            g_strcmp0(g_array_index(writer->files, struct schema_file, i).identity, real) == 0)
            return &g_array_index(writer->files, struct schema_file, i);
    if (writer->files->len > SCHEMA_FILES_MAX) {
        source_fail(writer->file.source, node->line, "one schema can use at most %d files",
                    SCHEMA_FILES_MAX);
        return NULL;
    }
    struct schema_file file = {source, tree_parse(source), arena_text(arena, real),
                               arena_printf(arena, FILE_POINTER "%u", writer->files->len)};
    if (!file.root)
        return NULL;
    if (file.root->kind != NODE_MAP) {
        source_fail(source, file.root->line, "a schema must be a map, such as {type: object}");
        return NULL;
    }
    g_array_append_val(writer->files, file);
    return &g_array_index(writer->files, struct schema_file, writer->files->len - 1);
}

static bool names_file(const struct node *reference)
{
    return reference->kind == NODE_SCALAR && *reference->text && *reference->text != '#' &&
           !g_uri_peek_scheme(reference->text);
}

static int write_reference(struct writer *writer, const struct node *node)
{
    const char *fragment = strchrnul(node->text, '#');
    g_autofree char *path = g_strndup(node->text, (size_t)(fragment - node->text));
    const struct schema_file *file = *path ? find_file(writer, node, path) : &writer->file;
    if (!file)
        return -1;
    g_autofree char *local = g_strconcat("#", file->pointer, fragment + (*fragment != '\0'), NULL);
    write_string(writer, local);
    return 0;
}

static int write_node(struct writer *writer, const struct node *node, enum meaning meaning)
{
    if (meaning == MEANS_REFERENCE && node->kind == NODE_SCALAR &&
        (names_file(node) || *node->text == '#'))
        return write_reference(writer, node);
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
static const char *json_text_of(struct loader *loader, struct schema_file file, GArray *files,
                                enum meaning meaning)
{
    g_autoptr(GString) json = g_string_new(NULL);
    g_autoptr(GRegex) number =
        g_regex_new("^(0x[0-9a-fA-F]++|0o[0-7]++|\\.(nan|NaN|NAN)|[-+]?(\\.(inf|Inf|INF)|"
                    "(\\.[0-9]++|[0-9]++(\\.[0-9]*+)?)([eE][-+]?[0-9]++)?))\\z",
                    0, 0, NULL);
    if (write_node(&(struct writer){loader, file, files, json, number}, file.root, meaning) < 0)
        return NULL;
    return arena_text(loader->source.arena, json->str);
}

int read_json(struct loader *loader, const struct node *node, void *slot)
{
    const char **text = slot;
    *text = json_text_of(loader, (struct schema_file){&loader->source, node}, NULL, MEANS_DATA);
    return *text ? 0 : -1;
}

/* A schema that only names a whole file is that file's schema, since providers want to see its type
 * at the top. */
static int take_whole_file(struct loader *loader, GArray *files)
{
    struct schema_file own = g_array_index(files, struct schema_file, 0);
    const struct node *reference = node_member(own.root, "$ref");
    if (own.root->children.count != 1 || !reference || !names_file(reference) ||
        strchr(reference->text, '#'))
        return 0;
    if (!find_file(&(struct writer){loader, own, files}, reference, reference->text))
        return -1;
    g_array_remove_index(files, 0);
    g_array_index(files, struct schema_file, 0).pointer = "";
    return 0;
}

/* The first file, with the others among its $defs. Writing one file may add others. */
static json_t *join_files(struct loader *loader, GArray *files)
{
    g_autoptr(json_t) document = NULL;
    size_t bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        struct schema_file file = g_array_index(files, struct schema_file, i);
        const char *text = json_text_of(loader, file, files, MEANS_SCHEMA);
        if (!text || loader_check_size(loader, file.root, bytes += strlen(text)) < 0)
            return NULL;
        json_t *schema = json_read(text, 0, NULL);
        g_assert(schema);
        if (file.identity) {
            json_object_del(schema, "$id");
            json_object_del(schema, "$schema");
        }
        if (!document) {
            document = schema;
            continue;
        }
        if (!json_object_get(document, "$defs"))
            json_object_set_new(document, "$defs", json_object());
        json_object_set_new(json_object_get(document, "$defs"), strrchr(file.pointer, '/') + 1,
                            schema);
    }
    return g_steal_pointer(&document);
}

static int fail_at_location(const GArray *files, const char *location, const char *key,
                            const char *why)
{
    const struct schema_file *file = &g_array_index(files, struct schema_file, 0);
    guint64 number = g_str_has_prefix(location, FILE_POINTER)
                         ? g_ascii_strtoull(location + strlen(FILE_POINTER), NULL, 10)
                         : 0;
    if (number < files->len && g_str_has_prefix(location, file[number].pointer))
        file += number;
    return source_fail(file->source, node_at(file->root, location + strlen(file->pointer))->line,
                       "in %s %s", key, why);
}

int read_schema(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_map(loader, node, "{type: object, properties: {text: {type: string}}}") < 0)
        return -1;
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(struct schema_file));
    g_array_append_val(files, ((struct schema_file){&loader->source, node, NULL, ""}));
    g_autoptr(json_t) document =
        take_whole_file(loader, files) < 0 ? NULL : join_files(loader, files);
    if (!document)
        return -1;
    struct error refusal;
    g_autofree char *location = NULL;
    g_autoptr(Schema) schema = schema_compile_locating(document, &location, &refusal);
    if (!schema)
        return fail_at_location(files, location, node->key, refusal.text);
    *(const char **)slot = arena_adopt(loader->source.arena, json_write(document, JSON_COMPACT));
    return 0;
}
