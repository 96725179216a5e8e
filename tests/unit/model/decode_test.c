/* Replies of kinds that the recordings lack. */
#include <inttypes.h>

#include "actors/model/draft.h"
#include "tests/unit/model/fixture.h"

#define DATA(json) "data: " json "\n\n"
#define DONE DATA("[DONE]")
#define DELTA(fields) DATA("{'id':'c','choices':[{'delta':{" fields "}}]}")
#define TEXT(text) DELTA("'content':'" text "'")
#define CALL(fields) DELTA("'tool_calls':[{" fields "}]")
#define FUNCTION(name, arguments) "'function':{'name':'" name "','arguments':'" arguments "'}"
#define FINISH(reason) DATA("{'choices':[{'finish_reason':'" reason "'}]}")
#define USAGE(fields) FINISH("stop") DATA("{'choices':[],'usage':{" fields "}}") DONE
#define COUNTS "'prompt_tokens':9,'completion_tokens':2"
#define START                                                                                      \
    DATA("{'type':'message_start','message':{'usage':{'input_tokens':9,'output_tokens':1}}}")
#define BLOCK(fields) DATA("{'type':'content_block_start','index':0,'content_block':{" fields "}}")
#define ENDING(fields) DATA("{'type':'message_delta'," fields "}") DATA("{'type':'message_stop'}")
#define SAID(phase, text)                                                                          \
    "{'type':'message','phase':'" phase "','content':[{'type':'output_text','text':'" text "'}]}"
#define OUTPUT(items) "{'output':[" items "]}"

static const struct row {
    const char *name;
    enum api api;
    const char *body;
    const char *summary; /* see summarise */
} rows[] = {
    {"no ending", CHAT, DELTA("'content':'a'"), "retry"},
    {"no ending, and a running count", CHAT, DATA("{'choices':[],'usage':{" COUNTS "}}"), "retry"},
    {"a stop reason ends a reply", CHAT, DELTA("'content':'a'") FINISH("stop"), "end 'a'"},
    {"a lost chunk", CHAT, DATA("{'choices':[{") FINISH("stop") DONE, "retry"},
    {"nothing counts after the end", CHAT, DONE DELTA("'content':'a'"), "end ''"},
    {"choices inside another member", CHAT,
     DATA("{'x':{'choices':1},'choices':[{'delta':{'content':'a'}}]}") DONE, "end 'a'"},
    {"chunks that differ only in their text", CHAT,
     TEXT("a") TEXT("é") TEXT("") TEXT("\\u0041") TEXT("\xFF") TEXT("b','role':'c") TEXT("d") DONE,
     "end 'aéA\uFFFDbd'"},
    {"a control character in such a chunk", CHAT, TEXT("a") TEXT("\t") DONE, "retry"},
    {"such chunks with arguments too", CHAT,
     DELTA("'content':'a','tool_calls':[{'index':0," FUNCTION("f", "[") "}]")
         DELTA("'content':'b','tool_calls':[{'index':0," FUNCTION("f", "[") "}]") DONE,
     "tool_calls 'ab' f[["},
    {"text that is also another member's", CHAT,
     DELTA("'role':'a','content':'a'") DELTA("'role':'b','content':'a'") DONE, "end 'aa'"},
    {"escaped text that is also another member's", CHAT,
     DELTA("'role':'a','content':'\\u0061'") DELTA("'role':'b','content':'\\u0061'") DONE,
     "end 'aa'"},
    {"usage before the choices", CHAT, DATA("{'usage':{" COUNTS "},'choices':[]}") DONE,
     "end '' 9/0/0/2"},
    {"a NUL, lone surrogates and a bad byte", CHAT,
     DELTA("'content':'\\u0000 \\ud83d \\ude00 \\ud83d\\ude00 \xFF \\\\u0000'") DONE,
     "end '\uFFFD \uFFFD \uFFFD 😀 \uFFFD \\u0000'"},
    {"an integer too large for 64 bits", CHAT,
     DELTA("'content':'a','n':99999999999999999999999") DONE, "end 'a'"},
    {"a filter", CHAT, DELTA("'content':'a'") CALL(FUNCTION("f", "{}")) FINISH("content_filter"),
     "refusal ''"},
    {"a think block in fragments", CHAT,
     TEXT(" <thi") TEXT("nk>a</") TEXT("b</thin") TEXT("k> ") TEXT(" c") DONE, "end 'c'"},
    {"two think blocks", CHAT, TEXT("[THINK]a[/THINK] <think></think>b") DONE, "end 'b'"},
    {"a think block with no end", CHAT, TEXT("<think>a</thi") DONE, "end ''"},
    {"a think block with no start", CHAT, TEXT("a\\n</think>\\n\\nb") DONE, "end 'b'"},
    {"an answer about the tag", CHAT, TEXT("Use <think>a</think>.") DONE,
     "end 'Use <think>a</think>.'"},
    {"an answer that only starts like the tag", CHAT, TEXT(" <thi") DONE, "end ' <thi'"},
    {"a filter, and then an error", CHAT, FINISH("SAFETY") DATA("{'error':'gone'}"), "refusal ''"},
    {"a filter with detail", CHAT, FINISH("content_filter: RECITATION") DONE, "refusal ''"},
    {"a word that only starts like a good one", CHAT, TEXT("a") FINISH("stopped") DONE, "failed"},
    {"a good ending after a bad one", CHAT, FINISH("abort") FINISH("stop") DONE, "retry"},
    {"an absent reason written as text", CHAT, FINISH("null") TEXT("a"), "retry"},
    {"a stop for calls that never came", CHAT, TEXT("a") FINISH("tool_calls") DONE, "retry"},
    {"calls with no index or id", CHAT,
     CALL("'id':''," FUNCTION("f", "{}")) CALL("'extra_content':{}") CALL(FUNCTION("g", ""))
         FINISH("stop"),
     "tool_calls '' f{} g{}"},
    {"calls with one index", CHAT,
     CALL("'index':0,'id':'a'," FUNCTION("f", "{}")) CALL("'index':0,'id':'b'," FUNCTION("g", "{}"))
         DONE,
     "tool_calls '' f{} g{}"},
    {"interleaved calls with one id and repeated names", CHAT,
     CALL("'index':0,'id':'a'," FUNCTION("f", "{")) CALL("'index':1,'id':'a'," FUNCTION("g", "["))
         CALL("'index':0,'id':'a'," FUNCTION("f", "}")) DONE,
     "tool_calls '' f{} g["},
    {"arguments as an object", CHAT, CALL("'function':{'name':'f','arguments':{'a':1}}") DONE,
     "tool_calls '' f{'a':1}"},
    {"cut before the arguments", CHAT,
     CALL(FUNCTION("f", "{}")) CALL(FUNCTION("g", "")) FINISH("length") FINISH("stop"),
     "length '' f{}"},
    {"cut, and closed by the server", CHAT, CALL(FUNCTION("f", "{}")) FINISH("length"),
     "length ''"},
    {"half a count", CHAT, USAGE("'prompt_tokens':9"), "end ''"},
    {"a count of nothing", CHAT, USAGE("'prompt_tokens':0,'completion_tokens':0"), "end ''"},
    {"a negative count", CHAT, USAGE("'prompt_tokens':9,'completion_tokens':-1"), "end ''"},
    {"a huge count", CHAT, USAGE(COUNTS ",'total_tokens':1000000001"), "end ''"},
    {"a count as text", CHAT, USAGE("'prompt_tokens':'9','completion_tokens':2"), "end ''"},
    {"more cached than sent", CHAT, USAGE(COUNTS ",'prompt_cache_hit_tokens':10"),
     "end '' 19/10/0/2"},
    {"cache reads and writes", CHAT,
     USAGE(COUNTS ",'prompt_tokens_details':{'cached_tokens':3,'cache_write_tokens':4}"),
     "end '' 9/3/4/2"},
    {"a cost", CHAT, USAGE(COUNTS ",'cost':0.001156"), "end '' 9/0/0/2 $1156000"},
    {"a cost beside the user's own key", CHAT,
     USAGE(COUNTS ",'cost':1e-9,'is_byok':true,'cost_details':{'upstream_inference_cost':2e-9}"),
     "end '' 9/0/0/2 $3"},
    {"a negative cost", CHAT, USAGE(COUNTS ",'cost':-1"), "end '' 9/0/0/2"},
    {"a whole body after padding", CHAT, "\uFEFF\n\n{'choices':[{'message':{'content':'a'}}]}",
     "end 'a'"},

    {"the first count is not final", ANTHROPIC, START BLOCK("'type':'text','text':'a'"), "retry"},
    {"nor is it once the reply ends", ANTHROPIC, START ENDING("'delta':{'stop_reason':'end_turn'}"),
     "end ''"},
    {"the cache is part of the input", ANTHROPIC,
     START ENDING(
         "'delta':{'stop_reason':'end_turn'},"
         "'usage':{'cache_read_input_tokens':3,'cache_creation_input_tokens':4,'output_tokens':2}"),
     "end '' 16/3/4/2"},
    {"a refusal after some text", ANTHROPIC,
     START BLOCK("'type':'text','text':'a'")
         ENDING("'delta':{'stop_reason':'refusal','stop_details':{'explanation':'no'}},"
                "'usage':{'input_tokens':null,'output_tokens':5}"),
     "refusal 'no' 9/0/0/5"},
    {"an end with no stop reason", ANTHROPIC,
     START BLOCK("'type':'text','text':'a'") ENDING("'delta':{}"), "retry"},
    {"a call cut to nothing", ANTHROPIC,
     "{'content':[{'type':'tool_use','id':'a','name':'f','input':{}}],'stop_reason':'max_tokens'}",
     "length ''"},
    {"a failed schema is still counted", ANTHROPIC,
     START ENDING(
         "'delta':{'stop_reason':'schema_enforcement_failed'},'usage':{'output_tokens':5}"),
     "retry 9/0/0/5"},

    {"[DONE] is not its ending", RESPONSES,
     DATA("{'type':'response.output_text.delta','delta':'a'}") DONE, "retry"},
    {"items only in the last event", RESPONSES,
     DATA("{'type':'response.completed','response':{'output':["
          "{'type':'message','content':[{'type':'output_text','text':'a'}]},"
          "{'type':'function_call','call_id':'c','name':'f','arguments':'{}'}]}}"),
     "tool_calls 'a' f{}"},
    {"a filtered stream", RESPONSES,
     DATA("{'type':'response.incomplete','response':{'status':'incomplete',"
          "'incomplete_details':{'reason':'content_filter'}}}"),
     "refusal ''"},
    {"a response that is not finished", RESPONSES, "{'status':'in_progress','output':[]}",
     "failed"},
    {"the last final answer", RESPONSES,
     OUTPUT(SAID("commentary", "a") "," SAID("final_answer", "b") "," SAID("final_answer", "c")),
     "end 'c'"},
    {"commentary beside a message with no phase", RESPONSES,
     OUTPUT(SAID("commentary", "a") "," SAID("", "b")), "end 'b'"},
    {"a phase that comes only when the message is done", RESPONSES,
     DATA("{'type':'response.output_text.delta','delta':'ab'}")
         DATA("{'type':'response.completed','response':" OUTPUT(
             SAID("commentary", "a") "," SAID("final_answer", "b")) "}"),
     "end 'b'"},
    {"a filtered response", RESPONSES,
     "{'output':[],'status':'incomplete','incomplete_details':{'reason':'content_filter'}}",
     "refusal ''"},
};

/* The stop, 'text' and calls, or the failure; then input/cached/written/output, and $nano-dollars.
 */
static char *summarise(struct attempt attempt)
{
    static const char *const outcomes[] = {[ATTEMPT_REPLIED] = "",
                                           [ATTEMPT_RETRYABLE] = "retry",
                                           [ATTEMPT_OVERFLOW] = "overflow",
                                           [ATTEMPT_FAILED] = "failed"};
    GString *out = g_string_new(outcomes[attempt.outcome]);
    const struct reply *reply = attempt.reply;
    if (reply) {
        g_string_append_printf(out, "%s \"%s\"", stop_names[reply->stop], reply->text);
        EACH (call, reply->calls) {
            assert_string_not_equal(call->id, call == reply->calls.items ? "" : call[-1].id);
            g_string_append_printf(out, " %s%s", call->name, call->arguments);
        }
    }
    const struct usage *usage = attempt.usage;
    if (usage)
        g_string_append_printf(out, " %" PRId64 "/%" PRId64 "/%" PRId64 "/%" PRId64,
                               usage->input_tokens, usage->cached_input_tokens,
                               usage->cache_write_tokens, usage->output_tokens);
    if (usage && usage->reported_nanousd.known)
        g_string_append_printf(out, " $%" PRId64, usage->reported_nanousd.value);
    return g_string_free(out, FALSE);
}

static void decodes(void **state)
{
    const struct row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    const struct model *model = fixture_model(arena, "openrouter", row->api);
    g_autofree char *summary = summarise(fixture_decode_text(model, row->body, arena));
    assert_string_equal(summary, quoted(arena, row->summary));
}

static void invented_ids_differ_between_replies(UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_create();
    const struct model *model = fixture_model(arena, "gemini", CHAT);
    const char *body = CALL(FUNCTION("f", "{}")) DONE;
    assert_string_not_equal(fixture_decode_text(model, body, arena).reply->calls.items[0].id,
                            fixture_decode_text(model, body, arena).reply->calls.items[0].id);
}

#define FULL_TEXT DELTA("'content':'@'")

static const struct size_row {
    const char *name;
    const char *body; /* each @ stands for TEXT_BYTES_MAX bytes */
    bool fits;
} size_rows[] = {
    {"text at the limit", FULL_TEXT DONE, true},
    {"text past the limit", FULL_TEXT DELTA("'content':'a'") DONE},
    {"text and calls past the limit", FULL_TEXT CALL(FUNCTION("f", "@")) DONE},
    {"state past the limit is dropped", FULL_TEXT DELTA("'extra_content':'@'") DONE, true},
    {"an endless line", "data: @@@@@@@@"},
};

static void is_bounded(void **state)
{
    const struct size_row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    g_autofree char *filling = g_strnfill(TEXT_BYTES_MAX, 'x');
    g_autoptr(GString) body = g_string_new(row->body);
    g_string_replace(body, "@", filling, 0);
    struct attempt attempt =
        fixture_decode_text(fixture_model(arena, "lab", CHAT), body->str, arena);
    assert_int_equal(attempt.outcome, row->fits ? ATTEMPT_REPLIED : ATTEMPT_FAILED);
    assert_true(attempt.may_be_billed);
    assert_true(!attempt.reply || !attempt.reply->state);
}

static void calls_are_bounded(UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GString) body = g_string_new(NULL);
    for (int i = 0; i <= REPLY_PIECES_MAX; i++)
        g_string_append(body, CALL(FUNCTION("f", "{}")));
    struct attempt attempt =
        fixture_decode_text(fixture_model(arena, "lab", CHAT), body->str, arena);
    assert_contains(attempt.error, "passes the limit");
}

static const struct idle_row {
    const char *name;
    const char *bytes;
    enum api api;
    enum http_reading reading;
} idle_rows[] = {
    {"a comment is not progress", ": busy\n\n", CHAT, HTTP_FILLER},
    {"nor is an empty chunk", DELTA("'role':'assistant','content':''"), CHAT, HTTP_FILLER},
    {"nor are blank lines", "\n\n", CHAT, HTTP_FILLER},
    {"nor is a ping", DATA("{'type':'ping'}"), ANTHROPIC, HTTP_FILLER},
    {"nor is a keep-alive", DATA("{'type':'keepalive'}"), RESPONSES, HTTP_FILLER},
    {"reasoning is", DELTA("'reasoning':'hm'"), CHAT, HTTP_CONTENT},
    {"a think block is", TEXT("<think>hm"), CHAT, HTTP_CONTENT},
    {"thinking is",
     DATA("{'type':'content_block_delta','delta':{'type':'thinking_delta','thinking':'hm'}}"),
     ANTHROPIC, HTTP_CONTENT},
    {"a summary is", DATA("{'type':'response.reasoning_summary_text.delta'}"), RESPONSES,
     HTTP_CONTENT},
    {"the end is enough", DONE, CHAT, HTTP_ENOUGH},
};

static void tells_progress(void **state)
{
    const struct idle_row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    struct call_hooks hooks = {0};
    g_autoptr(Decoder) decoder = decoder_create(fixture_model(arena, "lab", row->api), &hooks);
    decoder_start(decoder, 200, (struct retry_advice){0});
    assert_int_equal(decoder_feed(decoder, quoted(arena, row->bytes), strlen(row->bytes)),
                     row->reading);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(invented_ids_differ_between_replies),
                                       cmocka_unit_test(calls_are_bounded)};
    int failed = RUN_ROWS(rows, decodes) + RUN_ROWS(size_rows, is_bounded) +
                 RUN_ROWS(idle_rows, tells_progress);
    return failed + cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
