#include "actors/model/model.h"

#include <string.h>

#include "actors/model/call_failure.h"
#include "actors/model/decoder.h"
#include "actors/model/endpoint.h"
#include "common/base/clock.h"
#include "common/base/limits.h"

/* A stream spends a few hundred bytes on each token, so the largest reply comes near this. */
#define RESPONSE_BYTES_MAX (1024 * MIB)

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
