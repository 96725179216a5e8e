#include "actors/model/endpoint.h"

#include <stdlib.h>
#include <string.h>

#include "actors/model/dialect.h"

/* The content type, the API's version and the key. */
#define OWN_HEADERS_MAX 3

struct header_set {
    struct http_header *items;
    size_t count;
};

const char *endpoint_url(const struct provider *provider, struct arena *arena)
{
    /* Azure's base URL can end in a query. */
    const char *base = provider->base_url;
    size_t length = strcspn(base, "?#");
    return arena_printf(arena, "%.*s%s%s", (int)length, base, dialect_of(provider->api)->path,
                        base + length);
}

static const char *read_variable(const char *name, const char *purpose, struct arena *arena,
                                 struct error *err)
{
    char *value = arena_text(arena, getenv(name));
    if (!value || !*g_strstrip(value)) {
        error_set(err, "%s is %s; set it to %s", name, value ? "empty" : "not set", purpose);
        return NULL;
    }
    if (!http_is_header_value(value)) {
        error_set(err, "%s has a line break or control character in it; set it to %s alone", name,
                  purpose);
        return NULL;
    }
    return value;
}

/* Replaces a header of the same name. */
static void set_header(struct header_set *set, const char *name, const char *value)
{
    size_t at = 0;
    while (at < set->count && g_ascii_strcasecmp(set->items[at].name, name) != 0)
        at++;
    set->items[at] = (struct http_header){name, value};
    set->count = MAX(set->count, at + 1);
}

/* The current version refuses the settings for sampling, on every model. */
static const char *anthropic_version(const struct model *model)
{
    json_auto_t *request = model->request ? loose_parse_object(model->request) : NULL;
    bool sets_sampling = model->temperature.known || member(request, "temperature") ||
                         member(request, "top_p") || member(request, "top_k");
    return sets_sampling || vendor_quirks(model).old_anthropic_version ? "2023-06-01"
                                                                       : "2026-10-21";
}

const char *endpoint_key_flaw(const char *variable)
{
    static const struct {
        const char *pattern, *flaw;
    } flaws[] = {
        {"^[\"'`“‘]|[\"'`”’]$", ", which has quotes around it that are sent as part of it"},
        {"^(?i:bearer)\\s", ", which starts with \"Bearer\" although troupe adds that"},
        {"^\\$", ", which starts with $, like a variable that was never expanded"},
        {"^[A-Z_]+=.", ", which starts with a variable's name and ="},
        {"\\s", ", which has a space inside it"},
    };
    const char *value = getenv(variable);
    g_autofree char *key = g_strstrip(g_utf8_make_valid(value ? value : "", -1));
    for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++)
        if (g_regex_match_simple(flaws[i].pattern, key, 0, 0))
            return flaws[i].flaw;
    return "";
}

static int collect_headers(const struct provider *provider, const char *version, const char *key,
                           struct http_header_list *headers, struct arena *arena, struct error *err)
{
    struct header_set set = {.items = arena_new(arena, struct http_header,
                                                OWN_HEADERS_MAX + provider->headers_env.count)};
    set_header(&set, "Content-Type", "application/json");
    if (version)
        set_header(&set, "anthropic-version", version);
    if (provider->api_key_env) {
        key = read_variable(provider->api_key_env, "the provider's key", arena, err);
        if (!key)
            return -1;
    }
    /* Anthropic's API takes a key in a header of its own, but an Entra token, a JWT, as a bearer.
     */
    if (key && provider->api == API_ANTHROPIC &&
        (provider->api_key_env || !g_str_has_prefix(key, "eyJ")))
        set_header(&set, "x-api-key", key);
    else if (key)
        set_header(&set, "Authorization", arena_printf(arena, "Bearer %s", key));
    EACH (extra, provider->headers_env) {
        const char *purpose = arena_printf(arena, "the value of the header %s", extra->header);
        const char *value = read_variable(extra->variable, purpose, arena, err);
        if (!value)
            return -1;
        set_header(&set, extra->header, value);
    }
    *headers = (struct http_header_list){set.items, set.count};
    return 0;
}

int endpoint_headers(const struct provider *provider, struct http_header_list *headers,
                     struct arena *arena, struct error *err)
{
    return collect_headers(provider, NULL, NULL, headers, arena, err);
}

int endpoint_model_headers(const struct model *model, const char *key,
                           struct http_header_list *headers, struct arena *arena, struct error *err)
{
    const char *version = model->provider->api == API_ANTHROPIC ? anthropic_version(model) : NULL;
    return collect_headers(model->provider, version, key, headers, arena, err);
}
