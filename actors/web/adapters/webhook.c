/* webhook.c - a signed delivery starts a run. */
#include "actors/web/adapters/adapters.h"

#include <string.h>

#include "actors/web/api/start.h"
#include "common/base/clock.h"

#define FORM_TYPE "application/x-www-form-urlencoded"
#define FORM_FIELD "payload="

/* A form, which is GitHub's default, has the JSON in its one field. NULL if it is not text. */
static const char *text_of_body(struct exchange *exchange)
{
    const GString *body = exchange->body;
    const char *type = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    if (!g_utf8_validate_len(body->str, body->len, NULL))
        return NULL;
    if (!type || !g_str_has_prefix(type, FORM_TYPE) || !g_str_has_prefix(body->str, FORM_FIELD))
        return body->str;
    char *field =
        g_strdelimit(arena_text(exchange->arena, body->str + strlen(FORM_FIELD)), "+", ' ');
    const char *text = arena_adopt(exchange->arena, g_uri_unescape_string(field, NULL));
    return text && g_utf8_validate(text, -1, NULL) ? text : NULL;
}

/* A sender's body has many fields that the pipeline has no use for. */
static json_t *pick_inputs(const struct pipeline *pipeline, const char *text)
{
    g_autoptr(json_t) body = pipeline->inputs.count ? json_read(text, 0, NULL) : NULL;
    json_t *inputs = json_object();
    EACH (input, pipeline->inputs)
        if (json_object_get(body, input->name))
            json_object_set(inputs, input->name, json_object_get(body, input->name));
    return inputs;
}

static json_t *metadata_of(const struct exchange *exchange, const char *delivery)
{
    bool is_shown = delivery && strlen(delivery) <= 256 && g_utf8_validate(delivery, -1, NULL);
    return json_pack("{ss ss*}", "webhook", exchange->operand, "delivery",
                     is_shown ? delivery : NULL);
}

/* Only the id: whoever has seen a delivery can repeat it, and must not get the run's output. */
static void on_started(struct exchange *exchange, const struct msg *answer)
{
    exchange_json(exchange, MHD_HTTP_ACCEPTED, json_pack("{ss}", "id", answer->run));
}

static void start_for(struct exchange *exchange, const struct publication *publication,
                      const char *key)
{
    const struct pipeline *pipeline = publication->pipeline;
    const char *text = text_of_body(exchange);
    if (!text) {
        exchange_fail(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "the body is not UTF-8 text");
        return;
    }
    g_autoptr(json_t) inputs = pick_inputs(pipeline, text);
    g_autoptr(json_t) metadata = metadata_of(
        exchange,
        publication->webhook->is_standard ? key : exchange_header(exchange, "X-GitHub-Delivery"));
    struct start start = {publication,
                          .task = pipeline->task ? NULL : text,
                          .inputs = inputs,
                          .metadata = metadata,
                          .run = start_id_for_key(exchange, exchange->path, key),
                          .fingerprint = "webhook"};
    start_run(exchange, &start, on_started);
}

void webhook_receive(struct exchange *exchange)
{
    const struct publication *publication =
        publications_find(exchange->gateway->publications, exchange->operand);
    if (!publication || !publication->webhook) {
        exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "no pipeline of that name has a webhook");
        return;
    }
    struct delivery delivery = {
        bytes_of(exchange->body), exchange_header(exchange, "X-Hub-Signature-256"),
        exchange_header(exchange, "webhook-id"), exchange_header(exchange, "webhook-timestamp"),
        exchange_header(exchange, "webhook-signature")};
    struct error err;
    const char *key = webhook_verify(publication->webhook, &delivery, clock_wall_ms(), &err);
    if (!key)
        exchange_fail(exchange, MHD_HTTP_FORBIDDEN, "%s", err.text);
    else if (g_strcmp0(exchange_header(exchange, "X-GitHub-Event"), "ping") == 0)
        exchange_json(exchange, MHD_HTTP_OK, json_pack("{sn}", "id"));
    else
        start_for(exchange, publication, key);
}
