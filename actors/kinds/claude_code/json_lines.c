#include "actors/kinds/claude_code/json_lines.h"

#include <string.h>

#include "common/base/loose_json.h"
#include "common/base/money.h"

/* NULL unless the member is fit to be an id or a name. */
static const char *name_in(const json_t *object, const char *key)
{
    const char *name = member_text(object, key);
    return *name && strlen(name) <= LINE_NAME_BYTES_MAX ? name : NULL;
}

static void decode_init(struct line *line)
{
    line->id = name_in(line->source, "session_id");
    if (line->id && member_is(line->source, "subtype", "init"))
        line->kind = LINE_INIT;
}

static void decode_stream_event(struct line *line)
{
    /* What a subagent writes is not the reply. */
    if (member(line->source, "parent_tool_use_id"))
        return;
    const json_t *event = member(line->source, "event");
    if (member_is(member(event, "content_block"), "type", "text"))
        line->kind = LINE_TEXT_START;
    else if (member_is(member(event, "delta"), "type", "text_delta"))
        line->kind = LINE_TEXT;
    line->text = member_text(member(event, "delta"), "text");
}

static void join(GString *out, const char *separator, const char *text)
{
    if (text)
        g_string_append(g_string_append(out, out->len ? separator : ""), text);
}

static const char *output_of(const json_t *content, struct arena *arena)
{
    GString *output = g_string_new(json_string_value(content));
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i);
        join(output, "\n",
             member_is(block, "type", "text") ? member_text(block, "text") : "[not text]");
    }
    return arena_adopt(arena, g_string_free(output, FALSE));
}

static bool read_call(const json_t *object, const char *id, const char *tool_key,
                      struct line_call *call)
{
    *call = (struct line_call){id, name_in(object, tool_key), .input = member(object, "input")};
    return id && call->tool && json_is_object(call->input);
}

static bool read_block(const json_t *block, struct line *line, struct line_call *call)
{
    if (line->kind == LINE_CALLS)
        return member_is(block, "type", "tool_use") &&
               read_call(block, name_in(block, "id"), "name", call);
    *call = (struct line_call){.id = name_in(block, "tool_use_id"),
                               .output = output_of(member(block, "content"), line->arena),
                               .is_error = json_is_true(member(block, "is_error"))};
    return call->id && member_is(block, "type", "tool_result");
}

static void decode_message(struct line *line)
{
    const json_t *blocks = member(member(line->source, "message"), "content");
    line->kind = member_is(line->source, "type", "assistant") ? LINE_CALLS : LINE_RESULTS;
    line->calls = arena_new(line->arena, struct line_call, json_array_size(blocks) + 1);
    for (size_t i = 0; i < json_array_size(blocks); i++)
        if (read_block(json_array_get(blocks, i), line, &line->calls[line->call_count]))
            line->call_count++;
}

static void decode_request(struct line *line)
{
    const json_t *request = member(line->source, "request");
    const char *call_id = name_in(request, "tool_use_id");
    line->id = name_in(line->source, "request_id");
    if (!line->id)
        return;
    line->calls = arena_new(line->arena, struct line_call, 1);
    line->call_count = member_is(request, "subtype", "can_use_tool") &&
                       read_call(request, call_id ? call_id : line->id, "tool_name", line->calls);
    line->kind = line->call_count ? LINE_PERMISSION : LINE_OTHER_REQUEST;
}

static void decode_withdrawal(struct line *line)
{
    line->id = name_in(line->source, "request_id");
    if (line->id)
        line->kind = LINE_WITHDRAWAL;
}

static struct maybe_int money_in(const json_t *object, const char *key)
{
    const json_t *usd = member(object, key);
    struct maybe_int amount = {0};
    amount.known = json_is_number(usd) && money_from_usd(json_number_value(usd), &amount.value);
    return amount;
}

static void count(int64_t *tokens, const json_t *object, const char *key)
{
    int64_t more = (int64_t)CLAMP(json_number_value(member(object, key)), 0, CALL_TOKENS_MAX);
    *tokens = MIN(*tokens + more, CALL_TOKENS_MAX);
}

struct token_keys {
    const char *plain, *cached, *written, *output;
};

static void count_all(struct usage *usage, const json_t *object, struct token_keys keys)
{
    count(&usage->input_tokens, object, keys.plain);
    count(&usage->input_tokens, object, keys.cached);
    count(&usage->input_tokens, object, keys.written);
    count(&usage->cached_input_tokens, object, keys.cached);
    count(&usage->cache_write_tokens, object, keys.written);
    count(&usage->output_tokens, object, keys.output);
}

/* `usage` leaves out subagents and a call that was interrupted, so it is the second choice. */
static struct usage usage_of(const json_t *result)
{
    json_t *models = member(result, "model_usage_since_last_result");
    struct usage usage = {.reported_nanousd.known = json_is_object(models)};
    if (!json_is_object(models))
        count_all(&usage, member(result, "usage"),
                  (struct token_keys){"input_tokens", "cache_read_input_tokens",
                                      "cache_creation_input_tokens", "output_tokens"});
    for (void *at = json_object_iter(models); at; at = json_object_iter_next(models, at)) {
        const json_t *model = json_object_iter_value(at);
        struct maybe_int cost = money_in(model, "costUSD");
        count_all(&usage, model,
                  (struct token_keys){"inputTokens", "cacheReadInputTokens",
                                      "cacheCreationInputTokens", "outputTokens"});
        usage.reported_nanousd.known &= cost.known;
        usage.reported_nanousd.value = MIN(usage.reported_nanousd.value + cost.value, NANOUSD_MAX);
    }
    return usage;
}

/* A failure of the API has the subtype "success". */
static enum finish finish_of(const json_t *result)
{
    if (member_is(result, "subtype", "error_max_budget_usd"))
        return FINISH_BUDGET;
    if (member_is(result, "subtype", "error_max_turns"))
        return FINISH_MAX_STEPS;
    if (member_is(result, "stop_reason", "refusal"))
        return FINISH_REFUSAL;
    if (json_is_true(member(result, "is_error")) || !member_is(result, "subtype", "success"))
        return FINISH_ERROR;
    if (g_str_has_prefix(member_text(result, "terminal_reason"), "aborted"))
        return FINISH_INTERRUPTED;
    return member_is(result, "stop_reason", "max_tokens") ? FINISH_LENGTH : FINISH_DONE;
}

static void decode_end(struct line *line)
{
    const json_t *result = line->source;
    const json_t *errors = member(result, "errors");
    enum finish finish = finish_of(result);
    GString *text = g_string_new(member_text(result, "result"));
    for (size_t i = 0; finish != FINISH_DONE && i < json_array_size(errors); i++)
        join(text, "; ", json_string_value(json_array_get(errors, i)));
    if (finish == FINISH_ERROR && !text->len)
        g_string_append(text, member_text(result, "subtype"));
    line->kind = LINE_END;
    line->end = (struct line_end){
        .finish = finish,
        .text = arena_adopt(line->arena, g_string_free(text, FALSE)),
        .lost_session = member_is(result, "startup_failure_reason", "resume_target_not_found"),
        .usage = usage_of(result),
        .sum_nanousd = money_in(result, "total_cost_usd")};
}

struct line line_decode(struct bytes bytes)
{
    static const struct {
        const char *type;
        void (*decode)(struct line *line);
    } decoders[] = {
        {"system", decode_init},
        {"stream_event", decode_stream_event},
        {"assistant", decode_message},
        {"user", decode_message},
        {"control_request", decode_request},
        {"control_cancel_request", decode_withdrawal},
        {"result", decode_end},
    };
    struct line line = {.source = loose_parse(bytes.data, bytes.size), .arena = arena_create()};
    for (size_t i = 0; i < G_N_ELEMENTS(decoders); i++)
        if (member_is(line.source, "type", decoders[i].type))
            decoders[i].decode(&line);
    return line;
}

void line_clear(struct line *line)
{
    json_decref(line->source);
    if (line->arena)
        arena_destroy(line->arena);
    *line = (struct line){0};
}

static char *encode(json_t *owned)
{
    g_autofree char *text = json_text(owned);
    json_decref(owned);
    return g_strconcat(text, "\n", NULL);
}

/* Without client_composed, a leading /word runs as a command and @path sends that file. */
char *line_prompt(const char *text)
{
    return encode(json_pack("{s:s, s:{s:s, s:s}, s:b}", "type", "user", "message", "role", "user",
                            "content", text, "client_composed", true));
}

char *line_interrupt(void)
{
    g_autofree char *id = g_uuid_string_random();
    return encode(json_pack("{s:s, s:s, s:{s:s}}", "type", "control_request", "request_id", id,
                            "request", "subtype", "interrupt"));
}

static char *respond(const char *request_id, const char *subtype, const char *key, json_t *owned)
{
    return encode(json_pack("{s:s, s:{s:s, s:s, s:o}}", "type", "control_response", "response",
                            "subtype", subtype, "request_id", request_id, key, owned));
}

char *line_allow(const char *request_id, json_t *input)
{
    return respond(request_id, "success", "response",
                   json_pack("{s:s, s:O}", "behavior", "allow", "updatedInput", input));
}

char *line_deny(const char *request_id, const char *why)
{
    return respond(request_id, "success", "response",
                   json_pack("{s:s, s:s}", "behavior", "deny", "message", why));
}

char *line_unsupported(const char *request_id)
{
    return respond(request_id, "error", "error", json_string("troupe cannot answer this request"));
}
