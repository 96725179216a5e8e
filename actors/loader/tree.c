#include "actors/loader/tree.h"

#include <jansson.h>
#include <string.h>

#include "actors/loader/tree_builder.h"
#include "common/base/limits.h"

/* What a value counts for beside its text, so that aliases of empty values add up too. */
#define NODE_BYTES 4

/* A finished value, with what it adds to the tree wherever an alias repeats it. */
struct value {
    struct node node;
    size_t bytes;
    size_t height;
};

/* A list or map that is still open. */
struct frame {
    struct node node;
    const char *anchor;
    GArray *children; /* struct node; in a map, each key and then its value */
    size_t bytes_before;
    size_t height;
};

struct builder {
    const struct source *source;
    struct frame frames[PIPELINE_FILE_DEPTH_MAX];
    size_t depth;
    size_t bytes;        /* of the tree so far, with aliases followed */
    GHashTable *anchors; /* name to struct value, or to NULL while that value is open */
    struct node *root;
};

bool node_is_null(const struct node *node)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL", NULL};
    return node->is_plain && g_strv_contains(spellings, node->text);
}

const struct node *node_member(const struct node *map, const char *key)
{
    EACH (member, map->children)
        if (g_strcmp0(member->key, key) == 0)
            return member;
    return NULL;
}

static int check_height(const struct builder *builder, size_t line, size_t height)
{
    if (builder->depth + height <= PIPELINE_FILE_DEPTH_MAX)
        return 0;
    return source_fail(builder->source, line, "this is nested more than %d deep; flatten it",
                       PIPELINE_FILE_DEPTH_MAX);
}

static int count_bytes(struct builder *builder, size_t line, size_t bytes)
{
    builder->bytes += bytes;
    if (builder->bytes <= PIPELINE_BYTES_MAX)
        return 0;
    return source_fail(builder->source, line,
                       "aliases make the file larger than the limit of %zu MiB; repeat less",
                       PIPELINE_BYTES_MAX / MIB);
}

static void add_value(struct builder *builder, const struct value *value, const char *anchor)
{
    if (anchor)
        g_hash_table_insert(builder->anchors, g_strdup(anchor), g_memdup2(value, sizeof *value));
    if (!builder->depth) {
        *builder->root = value->node;
        return;
    }
    struct frame *parent = &builder->frames[builder->depth - 1];
    g_array_append_val(parent->children, value->node);
    parent->height = MAX(parent->height, value->height + 1);
}

int builder_scalar(struct builder *builder, size_t line, struct bytes text, bool is_plain,
                   const char *anchor)
{
    if (memchr(text.data, '\0', text.size))
        return source_fail(builder->source, line, "text cannot hold a NUL character; remove it");
    struct value value = {
        .node = {.kind = NODE_SCALAR, .is_plain = is_plain, .line = line},
        .bytes = NODE_BYTES + text.size,
    };
    value.node.text = arena_bytes(builder->source->arena, text.data, text.size);
    add_value(builder, &value, anchor);
    return count_bytes(builder, line, value.bytes);
}

int builder_alias(struct builder *builder, size_t line, const char *anchor)
{
    const struct source *source = builder->source;
    if (!g_hash_table_contains(builder->anchors, anchor))
        return source_fail(source, line,
                           "no anchor %s comes before this alias; define it above, or quote text "
                           "that starts with *",
                           source_quote(source, anchor));
    const struct value *anchored = g_hash_table_lookup(builder->anchors, anchor);
    if (!anchored)
        return source_fail(source, line, "the alias %s is inside its own anchor; move it out",
                           source_quote(source, anchor));
    if (check_height(builder, line, anchored->height) < 0)
        return -1;
    struct value value = *anchored;
    value.node.line = line;
    add_value(builder, &value, NULL);
    return count_bytes(builder, line, value.bytes);
}

int builder_open(struct builder *builder, size_t line, enum node_kind kind, const char *anchor)
{
    if (check_height(builder, line, 1) < 0)
        return -1;
    if (anchor)
        g_hash_table_insert(builder->anchors, g_strdup(anchor), NULL);
    builder->frames[builder->depth++] = (struct frame){
        .node = {.kind = kind, .line = line},
        .anchor = arena_text(builder->source->arena, anchor),
        .children = g_array_new(FALSE, FALSE, sizeof(struct node)),
        .bytes_before = builder->bytes,
        .height = 1,
    };
    return count_bytes(builder, line, NODE_BYTES);
}

static int check_key(const struct source *source, const struct node *key, GHashTable *keys)
{
    if (key->kind != NODE_SCALAR)
        return source_fail(source, key->line,
                           "a key cannot be a list or a map; quote text that starts with { or [");
    const struct node *first = g_hash_table_lookup(keys, key->text);
    if (first)
        return source_fail(source, key->line, "duplicate key %s, first on line %zu; remove one",
                           source_quote(source, key->text), first->line);
    g_hash_table_insert(keys, (char *)key->text, (struct node *)key);
    return 0;
}

/* A map's own keys win over merged ones, and an earlier merged map over a later one. */
static int merge(const struct source *source, const struct node *from, GHashTable *keys,
                 GArray *members)
{
    struct node_list maps = from->kind == NODE_LIST ? from->children : (struct node_list){from, 1};
    EACH (map, maps) {
        if (map->kind != NODE_MAP)
            return source_fail(source, map->line, "<< merges only maps; write <<: *anchor");
        EACH (member, map->children)
            if (g_hash_table_add(keys, (char *)member->key))
                g_array_append_val(members, *member);
    }
    return 0;
}

/* Turns alternating keys and values into members. */
static int pair_up(const struct source *source, const GArray *written, GArray *members)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < written->len; i += 2)
        if (check_key(source, &g_array_index(written, struct node, i), keys) < 0)
            return -1;
    for (guint i = 0; i < written->len; i += 2) {
        const struct node *key = &g_array_index(written, struct node, i);
        struct node member = g_array_index(written, struct node, i + 1);
        member.key = key->text;
        member.line = key->line;
        if (!key->is_plain || strcmp(key->text, "<<") != 0)
            g_array_append_val(members, member);
        else if (merge(source, &key[1], keys, members) < 0)
            return -1;
    }
    return 0;
}

int builder_close(struct builder *builder)
{
    const struct frame *frame = &builder->frames[--builder->depth];
    g_autoptr(GArray) written = frame->children;
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct node));
    bool is_map = frame->node.kind == NODE_MAP;
    if (is_map && pair_up(builder->source, written, members) < 0)
        return -1;
    struct value value = {frame->node, builder->bytes - frame->bytes_before, frame->height};
    void *children = g_array_steal(is_map ? members : written, &value.node.children.count);
    value.node.children.items = arena_adopt(builder->source->arena, children);
    add_value(builder, &value, frame->anchor);
    return 0;
}

/* libyaml misreads some valid JSON, such as surrogate pairs, so JSON has a reader of its own. */
static int read_document(const struct source *source, struct builder *builder)
{
    json_error_t problem;
    json_auto_t *json =
        json_loads(source->text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    if (json)
        return tree_read_json(source, builder);
    if (g_str_has_suffix(source->path, ".json"))
        return source_fail(source, (size_t)MAX(problem.line, 1), "not valid JSON: %s",
                           problem.text);
    return tree_read_yaml(source, builder);
}

const struct node *tree_parse(const struct source *source)
{
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct node *root = arena_new(source->arena, struct node, 1);
    *root = (struct node){.kind = NODE_SCALAR, .is_plain = true, .text = "", .line = 1};
    struct builder builder = {.source = source, .anchors = anchors, .root = root};
    int status = read_document(source, &builder);
    while (builder.depth)
        g_array_unref(builder.frames[--builder.depth].children);
    return status < 0 ? NULL : root;
}
