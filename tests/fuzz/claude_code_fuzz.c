/* Claude Code's lines: whatever is read has the fields that its kind promises, within the limits
 * that the broker checks, and what is written back is one line that says what it was given. */
#include "actors/kinds/claude_code/json_lines.h"
#include "common/base/loose_json.h"
#include "common/base/money.h"
#include "tests/fuzz/fuzz.h"

static bool is_name(const char *name)
{
    return is_text(name) && *name && strlen(name) <= LINE_NAME_BYTES_MAX;
}

static bool is_money(struct maybe_int amount)
{
    return amount.value >= 0 && amount.value <= NANOUSD_MAX;
}

static json_t *read_back(char *owned)
{
    g_autofree char *line = owned;
    REQUIRE(strchr(line, '\n') == line + strlen(line) - 1);
    json_t *value = loose_parse_object(line);
    REQUIRE(value);
    return value;
}

static void check_answer(char *owned, const char *request_id)
{
    g_autoptr(json_t) answer = read_back(owned);
    REQUIRE(member_is(member(answer, "response"), "request_id", request_id));
}

static void check_end(const struct line_end *end, struct arena *arena)
{
    const struct usage *usage = &end->usage;
    REQUIRE(end->finish != FINISH_NONE && is_text(end->text));
    REQUIRE(is_money(usage->reported_nanousd) && is_money(end->sum_nanousd));
    REQUIRE(usage->input_tokens <= CALL_TOKENS_MAX && usage->output_tokens <= CALL_TOKENS_MAX);
    REQUIRE(MAX(usage->cached_input_tokens, usage->cache_write_tokens) <= usage->input_tokens);
    require_round_trip(usage_shape(), usage, arena);
}

static void check_line(const struct line *line, struct arena *arena)
{
    for (size_t i = 0; i < line->call_count; i++) {
        const struct line_call *call = &line->calls[i];
        REQUIRE(is_name(call->id));
        REQUIRE(line->kind == LINE_RESULTS ? is_text(call->output)
                                           : is_name(call->tool) && json_is_object(call->input));
    }
    if (line->kind == LINE_INIT || line->kind == LINE_WITHDRAWAL)
        REQUIRE(is_name(line->id));
    if (line->kind == LINE_TEXT)
        REQUIRE(is_text(line->text));
    if (line->kind == LINE_OTHER_REQUEST)
        check_answer(line_unsupported(line->id), line->id);
    if (line->kind == LINE_PERMISSION) {
        REQUIRE(line->call_count == 1);
        check_answer(line_allow(line->id, line->calls->input), line->id);
        check_answer(line_deny(line->id, line->calls->tool), line->id);
    }
    if (line->kind == LINE_END)
        check_end(&line->end, arena);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct line line = line_decode(input);
    check_line(&line, arena);
    line_clear(&line);

    const char *text = fuzz_text(input, arena);
    g_autoptr(json_t) prompt = read_back(line_prompt(text));
    REQUIRE(member_is(member(prompt, "message"), "content", text));
}
