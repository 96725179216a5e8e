/* YAML and JSON as a tree. It is within its limits with every alias followed, its keys are unique,
 * and a JSON document's tree holds what jansson reads there. */
#include "actors/loader/tree.h"
#include "common/base/limits.h"
#include "tests/fuzz/fuzz.h"

/* Gives the bytes of text in the node, and one more for each value. */
static size_t check_node(const struct node *node, size_t depth)
{
    REQUIRE(node->line >= 1);
    if (node->kind == NODE_SCALAR) {
        REQUIRE(is_text(node->text) && !node->children.count);
        return 1 + strlen(node->text);
    }
    REQUIRE(depth < PIPELINE_FILE_DEPTH_MAX);
    size_t bytes = 1;
    EACH (child, node->children) {
        if (node->kind == NODE_MAP)
            REQUIRE(is_text(child->key) && node_member(node, child->key) == child);
        bytes += check_node(child, depth + 1);
    }
    return bytes;
}

static void check_against_json(const struct node *node, const json_t *json)
{
    if (node->kind == NODE_MAP) {
        REQUIRE(json_is_object(json) && json_object_size(json) == node->children.count);
        EACH (child, node->children)
            check_against_json(child, json_object_get(json, child->key));
    } else if (node->kind == NODE_LIST) {
        REQUIRE(json_is_array(json) && json_array_size(json) == node->children.count);
        for (size_t i = 0; i < node->children.count; i++)
            check_against_json(&node->children.items[i], json_array_get(json, i));
    } else {
        json_auto_t *value =
            node->is_plain ? json_loads(node->text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL)
                           : json_string(node->text);
        REQUIRE(json_equal(value, json));
    }
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    static const char *const paths[] = {"p.yaml", "p.json"};
    const char *text = fuzz_text(input, arena);
    json_auto_t *json = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct error err;
        struct source source = {.path = paths[i], .text = text, .arena = arena, .err = &err};
        const struct node *root = tree_parse(&source);
        if (!root) {
            REQUIRE(is_safe_line(err.text) && g_str_has_prefix(err.text, paths[i]));
            continue;
        }
        REQUIRE(check_node(root, 0) <= PIPELINE_BYTES_MAX);
        REQUIRE(json || !g_str_has_suffix(paths[i], ".json"));
        if (json)
            check_against_json(root, json);
    }
}
