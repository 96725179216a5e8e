/* A reply's Markdown becomes a tree that the dashboard can draw: it has only known elements, it is
 * not too deep, all of its strings are text, and it survives being written as JSON. */
#include "actors/story/markdown.h"
#include "tests/fuzz/fuzz.h"

#define DEPTH_MAX 32

static bool is_known(const char *name)
{
    static const char *const names[] = {
        "a",   "blockquote", "code", "del",   "div",   "em", "h1", "h2",    "h3",
        "h4",  "h5",         "h6",   "hr",    "img",   "li", "ol", "p",     "ul",
        "pre", "strong",     "tr",   "table", "tbody", "td", "th", "thead", NULL};
    return name && g_strv_contains(names, name);
}

static void check_node(const json_t *node, int depth)
{
    if (json_is_string(node)) {
        REQUIRE(is_text(json_string_value(node)));
        REQUIRE(strlen(json_string_value(node)) == json_string_length(node));
        return;
    }
    const char *name = json_string_value(json_array_get(node, 0));
    const json_t *attribute = json_array_get(node, 1);
    REQUIRE(is_known(name) && depth < DEPTH_MAX);
    if (g_str_equal(name, "a") || g_str_equal(name, "img"))
        REQUIRE(is_text(json_string_value(attribute)));
    else
        REQUIRE(g_str_equal(name, "ol") ? json_is_integer(attribute) : json_is_null(attribute));
    for (size_t i = 2; i < json_array_size(node); i++)
        check_node(json_array_get(node, i), depth + 1);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    json_auto_t *tree = markdown_tree(fuzz_text(input, arena));
    if (!tree)
        return;
    check_node(tree, 0);
    g_autofree char *written = json_write(tree, JSON_COMPACT);
    json_auto_t *again = json_read(written, 0, NULL);
    REQUIRE(json_equal(tree, again));
}
