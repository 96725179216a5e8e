#include "actors/model/ollama.h"

#include <string.h>

#include "actors/model/endpoint.h"
#include "common/base/limits.h"
#include "common/base/loose_json.h"

#define IDLE_TIMEOUT_MS 5000

static enum http_reading collect(void *body, const char *bytes, size_t size)
{
    g_string_append_len(body, bytes, (gssize)size);
    return HTTP_CONTENT;
}

static int64_t find_context_tokens(const GString *body, const char *name)
{
    json_auto_t *listing = loose_parse(body->str, body->len);
    g_autofree char *tagged = g_strconcat(name, strchr(name, ':') ? "" : ":latest", NULL);
    size_t i;
    json_t *loaded;
    json_array_foreach (member(listing, "models"), i, loaded)
        if (g_ascii_strcasecmp(member_text(loaded, "name"), tagged) == 0)
            return CLAMP(json_integer_value(member(loaded, "context_length")), 0, CALL_TOKENS_MAX);
    return 0;
}

int64_t ollama_context_tokens(struct http *http, const struct model *model,
                              const struct call_hooks *hooks)
{
    const char *base = model->provider->base_url;
    if (!g_str_has_suffix(base, "/v1"))
        return 0;
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GString) body = g_string_new(NULL);
    struct http_request request = {
        .method = "GET",
        .url = arena_printf(arena, "%.*s/api/ps", (int)(strlen(base) - strlen("/v1")), base),
        .wait_hook = hooks->wait_hook,
        .deadline_ms = hooks->deadline_ms,
        .idle_timeout_ms = IDLE_TIMEOUT_MS,
        .response_bytes_max = MIB,
        .on_body = collect,
        .context = body};
    struct error err;
    if (endpoint_headers(model->provider, &request.headers, arena, &err) < 0 ||
        http_send(http, &request, &err).outcome != HTTP_COMPLETE)
        return 0;
    return find_context_tokens(body, model->name);
}
