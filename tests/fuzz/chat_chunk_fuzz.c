/* Chat chunks, one to a line. Read with the shortcut for plain chunks, and with the JSON parser
 * alone, they give the same draft and show the same text. */
#include "actors/model/dialect.h"
#include "tests/fuzz/fuzz.h"

static void on_text(void *shown, const char *text)
{
    g_string_append_printf(shown, "text %zu %s", strlen(text), text);
}

static void on_reasoning(void *shown, const char *text)
{
    g_string_append_printf(shown, "reasoning %zu %s", strlen(text), text);
}

static void require_same(const struct draft *a, const struct draft *b)
{
    REQUIRE(g_string_equal(a->hooks->context, b->hooks->context));
    REQUIRE(g_string_equal(a->text, b->text) && g_string_equal(a->refusal, b->refusal));
    REQUIRE(g_string_equal(a->reasoning, b->reasoning));
    REQUIRE(a->ending == b->ending && g_strcmp0(a->reason, b->reason) == 0);
    REQUIRE(json_equal(a->usage, b->usage) && a->usage_is_final == b->usage_is_final);
    REQUIRE(a->error ? json_equal(a->error, b->error) : !b->error);
    REQUIRE(json_equal(a->fields, b->fields) && a->held_bytes == b->held_bytes);
    REQUIRE(a->pieces->len == b->pieces->len);
    for (guint i = 0; i < a->pieces->len; i++) {
        const struct piece *left = a->pieces->pdata[i], *right = b->pieces->pdata[i];
        REQUIRE(json_equal(left->fields, right->fields) && g_string_equal(left->body, right->body));
    }
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct provider provider = {
        .name = "lab", .api = API_OPENAI_CHAT, .base_url = "http://127.0.0.1:1/v1"};
    struct model model = {.provider = &provider, .name = "m"};
    g_autoptr(GString) shown_quickly = g_string_new(NULL);
    g_autoptr(GString) shown_parsed = g_string_new(NULL);
    struct call_hooks hooks[] = {
        {.on_text = on_text, .context = shown_quickly, .on_reasoning = on_reasoning},
        {.on_text = on_text, .context = shown_parsed, .on_reasoning = on_reasoning}};
    struct draft *quick = draft_create(&model, &hooks[0]);
    struct draft *parsed = draft_create(&model, &hooks[1]);
    g_autoptr(GString) envelope = g_string_new(NULL);
    const char *bytes = input.data;
    for (size_t at = 0, size; at < input.size; at += size + 1) {
        const char *newline = memchr(bytes + at, '\n', input.size - at);
        size = newline ? (size_t)(newline - bytes) - at : input.size - at;
        if (bytes[at] != '{')
            continue;
        json_auto_t *value = loose_parse(bytes + at, size);
        enum event_reading expected = !value                           ? EVENT_GARBLED
                                      : chat_read_event(parsed, value) ? EVENT_CONTENT
                                                                       : EVENT_FILLER;
        char *chunk = arena_bytes(arena, bytes + at, size);
        REQUIRE(chat_read_chunk(quick, chunk, size, envelope) == expected);
        require_same(quick, parsed);
    }
    draft_destroy(quick);
    draft_destroy(parsed);
}
