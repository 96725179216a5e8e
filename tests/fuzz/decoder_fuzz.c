/* A response's body, read as a reply of each API and as an error. Whole or in pieces it reads the
 * same, and a reply can be journaled and sent back to the provider. */
#include "actors/model/decoder.h"
#include "actors/model/encoder.h"
#include "actors/model/model.h"
#include "actors/model/model_request.h"
#include "common/base/limits.h"
#include "tests/fuzz/fuzz.h"

/* The provider's message is cut to 600 bytes, each of which may become an escape of six. */
#define ERROR_BYTES_MAX (4 * KIB)

struct reading {
    struct attempt attempt;
    const char *shown;
    bool has_phases;
};

static void on_text(void *shown, const char *text)
{
    REQUIRE(is_text(text) && *text);
    g_string_append(shown, text);
}

static void on_reasoning(UNUSED void *shown, const char *text)
{
    REQUIRE(is_text(text) && *text);
}

static struct reading decode(const struct model *model, int status, struct bytes_list pieces,
                             struct arena *arena)
{
    g_autoptr(GString) shown = g_string_new(NULL);
    struct call_hooks hooks = {.on_text = on_text, .context = shown, .on_reasoning = on_reasoning};
    g_autoptr(Decoder) decoder = decoder_create(model, &hooks);
    decoder_start(decoder, status, (struct retry_advice){0});
    EACH (piece, pieces)
        decoder_feed(decoder, piece->data, piece->size);
    struct http_result result = {HTTP_COMPLETE, true, status};
    struct attempt attempt = decoder_finish(decoder, result, "", arena);
    return (struct reading){attempt, arena_text(arena, shown->str)};
}

static void check_usage(const struct usage *usage, struct arena *arena)
{
    require_round_trip(usage_shape(), usage, arena);
    REQUIRE(usage->input_tokens <= CALL_TOKENS_MAX && usage->output_tokens <= CALL_TOKENS_MAX);
    REQUIRE(usage->cached_input_tokens + usage->cache_write_tokens <= usage->input_tokens);
}

static void check_sending_back(const struct model *model, const struct reply *reply,
                               struct arena *arena)
{
    struct entry *entries = arena_new(arena, struct entry, reply->calls.count + 3);
    size_t count = 0;
    entries[count++] = (struct entry){.role = ROLE_USER, .text = "Begin."};
    entries[count++] = (struct entry){.role = ROLE_ASSISTANT, .reply = reply};
    EACH (call, reply->calls)
        entries[count++] = (struct entry){.role = ROLE_TOOL, .call_id = call->id, .text = "ok"};
    entries[count++] = (struct entry){.role = ROLE_USER, .text = "Go on."};
    const char *body = model_encode(model, &(struct prompt){.entries = {entries, count}}, arena);
    json_auto_t *request = json_loads(body, JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(json_is_object(request) && strstr(body, "Go on."));
}

static void check_reply(const struct model *model, struct reading reading, struct arena *arena)
{
    const struct reply *reply = reading.attempt.reply;
    require_round_trip(reply_shape(), reply, arena);
    /* Among messages with phases, which message is the answer may be known only at the end. So is
     * a think block that has no opening tag. */
    REQUIRE(reply->stop == STOP_REFUSAL || reading.has_phases ||
            strstr(reading.shown, "</think>") || g_str_equal(reading.shown, reply->text));
    REQUIRE(reply->stop == STOP_REFUSAL || reading.has_phases ||
            g_str_has_suffix(reading.shown, reply->text));
    REQUIRE(reply->stop == STOP_LENGTH || !reply->calls.count == (reply->stop != STOP_TOOL_CALLS));
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (call, reply->calls) {
        REQUIRE(*call->id && *call->name && *call->arguments);
        bool is_new = g_hash_table_add(ids, (char *)call->id);
        REQUIRE(is_new);
    }
    check_sending_back(model, reply, arena);
}

/* An id that the decoder made up is random, so it is left out of a comparison. */
static json_t *comparable_reply(const struct reply *reply, struct bytes body)
{
    json_t *json = shape_to_json(reply_shape(), reply);
    for (size_t i = 0; i < reply->calls.count; i++) {
        const char *id = reply->calls.items[i].id;
        if (strlen(id) == SHORT_CALL_ID_LENGTH && !memmem(body.data, body.size, id, strlen(id)))
            json_object_del(json_array_get(json_object_get(json, "calls"), i), "id");
    }
    return json;
}

static json_t *comparable(struct reading reading, struct bytes body)
{
    const struct attempt *attempt = &reading.attempt;
    return json_pack("[i b I s s? o? o?]", attempt->outcome, attempt->may_be_billed,
                     (json_int_t)attempt->retry_after_ms, reading.shown, attempt->error,
                     attempt->reply ? comparable_reply(attempt->reply, body) : NULL,
                     attempt->usage ? shape_to_json(usage_shape(), attempt->usage) : NULL);
}

static void check_response(const struct model *model, int status, struct bytes body,
                           struct bytes_list pieces, struct arena *arena)
{
    struct reading whole = decode(model, status, (struct bytes_list){&body, 1}, arena);
    whole.has_phases = memmem(body.data, body.size, "phase", strlen("phase"));
    const struct attempt *attempt = &whole.attempt;
    REQUIRE((attempt->reply != NULL) == (attempt->outcome == ATTEMPT_REPLIED));
    REQUIRE(attempt->retry_after_ms >= 0 && attempt->retry_after_ms <= SHAPE_INT_MAX);
    REQUIRE(status == 200 || (!attempt->reply && !attempt->usage && !attempt->may_be_billed));
    if (attempt->reply)
        check_reply(model, whole, arena);
    else
        REQUIRE(is_safe_line(attempt->error) && strlen(attempt->error) <= ERROR_BYTES_MAX);
    if (attempt->usage)
        check_usage(attempt->usage, arena);

    json_auto_t *read_whole = comparable(whole, body);
    json_auto_t *read_in_pieces = comparable(decode(model, status, pieces, arena), body);
    REQUIRE(json_equal(read_whole, read_in_pieces));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    static const char *const vendors[] = {"openai", "openrouter", "deepseek", "gemini", "mistral"};
    static const int statuses[] = {301, 400, 401, 402, 403, 404, 408, 413, 429, 500, 529};
    guint32 hash = fuzz_hash(input);
    struct provider provider = {.name = vendors[hash % G_N_ELEMENTS(vendors)],
                                .base_url = "http://127.0.0.1:1/v1",
                                .api_key_env = "LAB_KEY"};
    struct model model = {.provider = &provider, .name = "m", .max_tokens = 100};
    struct bytes_list pieces = fuzz_pieces(input, arena);
    for (enum api api = API_OPENAI_CHAT; api <= API_ANTHROPIC; api++) {
        provider.api = api;
        check_response(&model, 200, input, pieces, arena);
    }
    check_response(&model, statuses[hash % G_N_ELEMENTS(statuses)], input, pieces, arena);
}
