#include "actors/model/model.h"

#include <string.h>

#include "actors/model/call_failure.h"
#include "actors/model/decoder.h"
#include "actors/model/dialect.h"
#include "actors/model/effort.h"
#include "actors/model/endpoint.h"
#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/money.h"
#include "common/base/sha256.h"

/* A stream spends a few hundred bytes on each token, so the largest reply comes near this. */
#define RESPONSE_BYTES_MAX (1024 * MIB)

/* Objects are merged and lists are joined, so that what troupe put in them stays. */
static void merge(json_t *body, json_t *fields)
{
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value) {
        json_t *present = json_object_get(body, key);
        if (json_is_object(present) && json_is_object(value))
            merge(present, value);
        else if (json_is_array(present) && json_is_array(value))
            json_array_extend(present, value);
        else
            json_object_set(body, key, value);
    }
}

/* OpenRouter takes dollars for a million tokens, as text. A lower limit of the user's own stays. */
static void limit_price(json_t *limits, const char *key, int64_t nanousd)
{
    const json_t *own = member(limits, key);
    double own_usd =
        json_is_string(own) ? g_ascii_strtod(json_string_value(own), NULL) : json_number_value(own);
    if (own_usd > 0 && own_usd < money_to_usd(nanousd))
        return;
    g_autoptr(json_t) usd = json_real(money_to_usd(nanousd));
    g_autofree char *text = json_write(usd, 0);
    json_object_set_new(limits, key, json_string(text));
}

static json_t *object_at(json_t *parent, const char *key)
{
    if (!json_is_object(member(parent, key)))
        json_object_set_new(parent, key, json_object());
    return member(parent, key);
}

/* Keeps a router from choosing a host that charges more than the budget holds. */
static void limit_prices(json_t *body, const struct model *model, int64_t held_tokens)
{
    const struct rate *rate = model->rates.items;
    EACH (tier, model->rates)
        if (held_tokens > tier->above_input_tokens)
            rate = tier;
    json_t *limits = object_at(object_at(body, "provider"), "max_price");
    limit_price(limits, "prompt", rate->input);
    limit_price(limits, "completion", rate->output);
}

const char *model_encode(const struct model *model, const struct prompt *prompt,
                         struct arena *arena)
{
    g_autoptr(Arena) scratch = arena_create();
    struct request request = request_prepare(model, prompt, scratch);
    json_auto_t *body = dialect_of(model->provider->api)->encode(&request);
    request_clear(&request);
    json_auto_t *effort = effort_fields(model);
    json_auto_t *users_fields = model->request ? json_read(model->request, 0, NULL) : NULL;
    merge(body, effort);
    /* Servers refuse these in a request that has no tools, as that for a summary has not. */
    if (!prompt->tools.count && !member(users_fields, "tools")) {
        json_object_del(users_fields, "tool_choice");
        json_object_del(users_fields, "parallel_tool_calls");
    }
    merge(body, users_fields);
    if (prompt->held_tokens && model->rates.count && request.quirks.routes_to_hosts)
        limit_prices(body, model, prompt->held_tokens);
    return arena_adopt(arena, json_text(body));
}

const char *model_body_digest(const char *body, struct arena *arena)
{
    return arena_text(arena, sha256_of_text(body).text);
}

static const char *response_header(const void *http, const char *name)
{
    return http_response_header(http, name);
}

static void on_head(void *decoder, const struct http *http, int status)
{
    decoder_start(decoder, status, retry_advice_read(response_header, http, clock_wall_ms()));
}

static enum http_reading on_body(void *decoder, const char *bytes, size_t size)
{
    return decoder_feed(decoder, bytes, size);
}

struct attempt model_attempt(struct http *http, const struct model *model, const char *body,
                             const struct call_hooks *hooks, struct arena *arena)
{
    g_autoptr(Arena) scratch = arena_create();
    g_autoptr(Decoder) decoder = decoder_create(model, hooks);
    struct http_request request = {.method = "POST",
                                   .url = endpoint_url(model->provider, scratch),
                                   .body = {body, strlen(body)},
                                   .wait_hook = hooks->wait_hook,
                                   .deadline_ms = hooks->deadline_ms,
                                   .idle_timeout_ms = model->provider->idle_timeout_ms,
                                   .response_bytes_max = RESPONSE_BYTES_MAX,
                                   .on_head = on_head,
                                   .on_body = on_body,
                                   .context = decoder};
    struct error err = {""};
    if (endpoint_model_headers(model, hooks->key, &request.headers, scratch, &err) < 0)
        return failure(model, ATTEMPT_FAILED, arena, "%s", err.text);
    struct http_result result = http_send(http, &request, &err);
    return decoder_finish(decoder, result, err.text, arena);
}
