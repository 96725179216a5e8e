#include "tests/unit/model/fixture.h"

struct model *fixture_model(struct arena *arena, const char *provider_name, enum api api)
{
    struct provider *provider = arena_new(arena, struct provider, 1);
    *provider = (struct provider){.name = provider_name,
                                  .api = api,
                                  .base_url = "http://127.0.0.1:1/v1",
                                  .api_key_env = "LAB_KEY",
                                  .idle_timeout_ms = 30000};
    struct model *model = arena_new(arena, struct model, 1);
    *model = (struct model){.provider = provider, .name = "m", .max_tokens = 100};
    return model;
}

struct provider *fixture_provider(struct model *model)
{
    return (struct provider *)model->provider;
}

const char *quoted(struct arena *arena, const char *text)
{
    return text ? g_strdelimit(arena_text(arena, text), "'", '"') : NULL;
}

static void on_text(void *shown, const char *text)
{
    assert_true(g_utf8_validate(text, -1, NULL));
    if (shown)
        g_string_append(shown, text);
}

struct attempt fixture_decode(const struct model *model, struct response response, size_t step,
                              GString *shown, struct arena *arena)
{
    struct call_hooks hooks = {.on_text = on_text, .context = shown};
    struct http_result result = {HTTP_COMPLETE, true, response.status ? response.status : 200};
    g_autoptr(Decoder) decoder = decoder_create(model, &hooks);
    decoder_start(decoder, result.status, response.advice);
    for (size_t at = 0, size = 0; at < response.body.size; at += size) {
        size = MIN(step, response.body.size - at);
        decoder_feed(decoder, (const char *)response.body.data + at, size);
    }
    struct attempt attempt = decoder_finish(decoder, result, "", arena);
    assert_int_equal(attempt.reply != NULL, attempt.outcome == ATTEMPT_REPLIED);
    assert_int_equal(attempt.error == NULL, attempt.outcome == ATTEMPT_REPLIED);
    return attempt;
}

struct attempt fixture_decode_text(const struct model *model, const char *body, struct arena *arena)
{
    struct response response = {.body = {quoted(arena, body), strlen(body)}};
    return fixture_decode(model, response, SIZE_MAX, NULL, arena);
}
