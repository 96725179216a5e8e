#include "actors/loader/url_headers.h"

#include <string.h>

#include "common/base/text.h"

#define HEADERS_MAX 64

static int check_header(struct loader *loader, const struct node *map, const struct node *header)
{
    if (!g_regex_match_simple("^[A-Za-z0-9!#$%&'*+.^_`|~-]+\\z", header->key, 0, 0))
        return loader_fail(loader, header,
                           "this is not a header's name; write it like X-Api-Key: MY_KEY");
    for (const struct node *earlier = map->children.items; earlier < header; earlier++)
        if (g_ascii_strcasecmp(earlier->key, header->key) == 0)
            return loader_fail(loader, header, "duplicate header %s; remove one",
                               loader_quote(loader, header->key));
    return check_variable(loader, header, map->key);
}

int read_headers_env(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_map(loader, node, "{X-Api-Key: MY_KEY}") < 0)
        return -1;
    if (node->children.count > HEADERS_MAX)
        return loader_fail(loader, node, "%s has more than %d headers; remove some", node->key,
                           HEADERS_MAX);
    struct header_env *headers = loader_new(loader, struct header_env, node->children.count);
    size_t count = 0;
    EACH (header, node->children) {
        if (check_header(loader, node, header) < 0)
            return -1;
        loader_add_secret(loader, header->text);
        headers[count++] = (struct header_env){.header = header->key, .variable = header->text};
    }
    *(struct header_env_list *)slot = (struct header_env_list){headers, count};
    return 0;
}

static bool has_space_or_control(const char *text)
{
    g_autofree char *printable = text_line_for_terminal(text);
    return strchr(printable, ' ') || strcmp(printable, text) != 0;
}

GUri *parse_url(struct loader *loader, const struct node *node, const char *url)
{
    static const char *const schemes[] = {"http", "https", NULL};
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    if (!host || !*host || !g_strv_contains(schemes, g_uri_get_scheme(uri)) ||
        has_space_or_control(url)) {
        source_fail(&loader->source, node->line,
                    "%s is not an http or https URL; write it like http://127.0.0.1:8080/v1",
                    node->key);
        return NULL;
    }
    if (g_uri_get_userinfo(uri)) {
        source_fail(&loader->source, node->line,
                    "%s holds credentials, which would be stored with the run; pass them with %s",
                    node->key,
                    strcmp(node->key, "base_url") == 0 ? "api_key_env or headers_env"
                                                       : "headers_env");
        return NULL;
    }
    return g_steal_pointer(&uri);
}
