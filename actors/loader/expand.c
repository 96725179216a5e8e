#include "actors/loader/expand.h"

#include <string.h>

#define EXPANDED_BYTES_MAX 2048

/* `inside` is what stands between the braces, and is cut in two here. */
static int append_variable(struct loader *loader, const struct node *node, char *inside,
                           GString *out)
{
    char *fallback = strstr(inside, ":-");
    if (fallback) {
        *fallback = '\0';
        fallback += strlen(":-");
    }
    if (!g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*\\z", inside, 0, 0) ||
        (fallback && strstr(fallback, "${")))
        return loader_fail(loader, node,
                           "%s has a malformed variable; write ${VAR} or "
                           "${VAR:-default}, with no variable in the default",
                           node->key);
    if (g_tree_lookup(loader->secrets, inside))
        return loader_fail(loader, node,
                           "%s holds a key, which would be stored with the run as part of %s; "
                           "pass it with api_key_env or headers_env",
                           inside, node->key);
    const char *value = loader_getenv(loader, inside);
    if (fallback && (!value || !*value))
        value = fallback;
    if (!value)
        return loader_fail(loader, node,
                           "the variable %s is not set; export it, or write ${%s:-default}", inside,
                           inside);
    if (!g_utf8_validate(value, -1, NULL))
        return loader_fail(loader, node, "the variable %s is not UTF-8; set it again", inside);
    g_string_append(out, value);
    return 0;
}

int read_expanded(struct loader *loader, const struct node *node, void *slot)
{
    const char *at = NULL;
    if (read_text(loader, node, &at) < 0)
        return -1;
    g_autoptr(GString) out = g_string_new(NULL);
    while (*at && out->len <= EXPANDED_BYTES_MAX) {
        if (at[0] != '$' || at[1] != '{') {
            g_string_append_c(out, *at++);
            continue;
        }
        at += strlen("${");
        const char *end = strchr(at, '}');
        if (!end)
            return loader_fail(loader, node, "%s has a ${ that is not closed; add the }",
                               node->key);
        g_autofree char *inside = g_strndup(at, (size_t)(end - at));
        if (append_variable(loader, node, inside, out) < 0)
            return -1;
        at = end + 1;
    }
    if (out->len > EXPANDED_BYTES_MAX)
        return loader_fail(loader, node, "%s is longer than %d bytes; shorten it", node->key,
                           EXPANDED_BYTES_MAX);
    *(const char **)slot = arena_text(loader->source.arena, out->str);
    return 0;
}
