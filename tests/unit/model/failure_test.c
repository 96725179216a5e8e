/* Errors that a provider reports, with an error status or inside a success. */
#include "tests/unit/model/fixture.h"

#define RETRY ATTEMPT_RETRYABLE
#define FAIL ATTEMPT_FAILED
#define OVERFLOW ATTEMPT_OVERFLOW
#define SAYS(message) "{'error':{'message':'" message "'}}"

static const struct row {
    const char *name;
    const char *body;
    int status;
    enum attempt_outcome outcome;
    const char *says;
    struct retry_advice advice;
    int retry_after_ms;
    enum api api; /* chat by default */
} rows[] = {
    {"a bad request", SAYS("No."), 400, FAIL, "provider lab: HTTP 400: No; check"},
    {"a bad key", SAYS("no"), 401, FAIL, "check the key in LAB_KEY"},
    {"a bad key as a 400", "[" SAYS("API key not valid") "]", 400, FAIL, "LAB_KEY"},
    {"no access", SAYS("no"), 403, FAIL, "LAB_KEY may use the model m"},
    {"no such model", "{'error':'unknown'}", 404, FAIL, "unknown; check the model's name (m)"},
    {"a redirect", "", 308, FAIL, "no reason given; redirects are not followed"},
    {"a timeout", "", 408, RETRY, "HTTP 408"},
    {"a conflict", "{'message':'busy'}", 409, RETRY, "busy"},
    {"too many bytes", "", 413, ATTEMPT_OVERFLOW, "shorten"},
    {"a list of details", "{'detail':[{'msg':'extra'}]}", 422, FAIL, "extra"},
    {"a rate limit", SAYS("slow"), 429, RETRY, "slow", {.after_ms = 1500}, 1500},
    {"Gemini's rate limit",
     "[{'error':{'message':'You exceeded your current quota','details':[{'retryDelay':'7s'}]}}]",
     429, RETRY, "quota", .retry_after_ms = 7000},
    {"a wait of an hour", SAYS("x"), 429, RETRY, "later", {.after_ms = 3600000}, 3600000},
    {"no credit", SAYS("x"), 402, FAIL, "add credit"},
    {"credit held by other calls", SAYS("x"), 402, RETRY, "credit", {.after_ms = 9}, 9},
    {"no quota, whatever the headers say",
     "{'error':{'code':'insufficient_quota'}}",
     429,
     FAIL,
     "add credit",
     {{true, 1}, 9}},
    {"a monthly cap", SAYS("You have reached your API usage limits"), 429, FAIL, "spending limit"},
    {"overloaded", SAYS("Overloaded"), 529, RETRY, "Overloaded"},
    {"told not to retry", SAYS("x"), 500, FAIL, "HTTP 500", {{true, 0}}},
    {"told to retry", SAYS("x"), 400, RETRY, "HTTP 400", {{true, 1}}},
    {"llama.cpp without templates", SAYS("tools param requires --jinja flag"), 500, FAIL, "jinja"},
    {"a proxy's page", "<html><head><TITLE>Bad Gateway</TITLE></head><p>x</p></html>", 502, RETRY,
     "HTTP 502: Bad Gateway; try"},
    {"a page with no title", "\n<h1>x</h1>", 503, RETRY, "HTTP 503: a web page;"},
    {"bytes that are not text", "a\xFF\x1B[2J\nb", 500, RETRY, "a\uFFFD\\u001b[2J b"},
    {"the cause behind a gateway",
     "{'error':{'message':'Provider error','metadata':{'raw':'prompt is too long'}}}", 400,
     ATTEMPT_OVERFLOW, "Provider error: prompt is too long"},
    {"a whole success with an error", "{'error':{'code':502,'message':'down'}}", 200, RETRY,
     "down"},
    {"a chunk with a code", "data: {'error':{'code':400,'message':'bad'}}\n\n", 200, FAIL, "bad"},
    {"a chunk with a plain error", "data: {'error':'oom','choices':[]}\n\ndata: [DONE]\n\n", 200,
     RETRY, "oom"},
    {"an error event of plain text", "event: error\ndata: gone\n\n", 200, RETRY, "gone"},
    {"a stop that is a fault",
     "data: {'choices':[{'finish_reason':'insufficient_system_resource'}]}\n\ndata: [DONE]\n\n",
     200, RETRY, "insufficient_system_resource"},
    {"overloaded in a stream",
     "data: {'type':'error','error':{'type':'overloaded_error','message':'Overloaded'}}\n\n", 200,
     RETRY, "the reply failed: Overloaded", .api = ANTHROPIC},
    {"an overflow in a stream",
     "data: {'type':'error','code':'context_length_exceeded','message':'big'}\n\n", 200,
     ATTEMPT_OVERFLOW, "big", .api = RESPONSES},
    {"a failed response",
     "data: {'type':'response.failed','response':{'status':'failed','error':{'message':'oops'}}}",
     200, RETRY, "oops", .api = RESPONSES},
    {"a policy block, whatever the headers say",
     "{'error':{'code':'bio_policy','message':'no'}}",
     500,
     FAIL,
     "(\"bio_policy\"): no",
     {{true, 1}}},
    {"a policy block only in the last event",
     "data: "
     "{'type':'response.failed','response':{'error':{'code':'image_content_policy_violation'}}}",
     200, FAIL, "policy blocked", .api = RESPONSES},
    {"a gateway's rate policy", "{'error':{'code':'rate_policy'}}", 429, RETRY, "fewer calls"},
    {"a bad image in a stream", "data: {'type':'error','code':'image_too_large'}", 200, FAIL,
     "settings", .api = RESPONSES},
    {"SGLang's overflow",
     SAYS("Input length (9 tokens) exceeds the maximum allowed length (8 tokens)."), 400, OVERFLOW,
     "shorten"},
    {"vLLM's", SAYS("The decoder prompt (length 9) is longer than the maximum model length of 8."),
     400, OVERFLOW, "shorten"},
    {"Bedrock's", SAYS("Input is too long for requested model."), 400, OVERFLOW, "shorten"},
    {"Gemini's",
     SAYS("The input token count (9) exceeds the maximum number of tokens allowed (8)."), 400,
     OVERFLOW, "shorten"},
    {"Kimi's", SAYS("Your request exceeded model token limit: 8"), 400, OVERFLOW, "shorten"},
    {"Alibaba's", SAYS("Range of input length should be [1, 8]"), 400, OVERFLOW, "shorten"},
    {"Groq's", SAYS("Please reduce the length of the messages or completion."), 400, OVERFLOW,
     "shorten"},
    {"TGI's", SAYS("`inputs` tokens + `max_new_tokens` must be <= 8."), 422, OVERFLOW, "shorten"},
    {"llama.cpp's, as a 500", SAYS("Context size has been exceeded."), 500, OVERFLOW, "shorten"},
    {"not Go's deadline", SAYS("context deadline exceeded"), 500, RETRY, "later"},
    {"not an id that is too long", SAYS("Invalid input[2].call_id: string too long."), 400, FAIL,
     "settings"},
    {"not a cap that is too high",
     SAYS("max_tokens: 9 > 8, which is the maximum allowed number of output tokens"), 400, FAIL,
     "settings"},
    {"not a throttle", SAYS("Too many input tokens, please wait."), 429, RETRY, "later"},
    {"not tokens a minute", SAYS("on tokens per minute (TPM): Limit 60, Used 50, Requested 20"),
     413, RETRY, "later"},
    {"more than a minute's tokens", SAYS("on tokens per min (TPM): Limit 60, Requested 90"), 429,
     FAIL, "no wait"},
    {"an error field", "error: {'message':'gone'}\n\ndata: [DONE]\n\n", 200, RETRY, "gone"},
    {"a web page as a success", "<html>Sign in</html>", 200, FAIL, "check base_url and api"},
    {"other JSON as a success", "{'ok':true}", 200, FAIL, "check base_url and api"},
    {"an empty success", "", 200, RETRY, "broke off"},
    {"a cut body", "{'choices':[{'mess", 200, RETRY, "broke off"},
};

static void is_classified(void **state)
{
    const struct row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    struct response response = {
        row->status, row->advice, {quoted(arena, row->body), strlen(row->body)}};
    struct attempt attempt = fixture_decode(fixture_model(arena, "lab", row->api ? row->api : CHAT),
                                            response, 1, NULL, arena);
    assert_int_equal(attempt.outcome, row->outcome);
    assert_contains(attempt.error, row->says);
    assert_int_equal(attempt.retry_after_ms, row->retry_after_ms);
    assert_int_equal(attempt.may_be_billed, row->status == 200);
}

static void a_long_message_is_cut_between_words(UNUSED void **state)
{
    g_autoptr(Arena) arena = arena_create();
    const char *body = arena_printf(arena, "%0590d sk-made-up-key-0123456789 %0999999d", 0, 0);
    struct response response = {.status = 500, .body = {body, strlen(body)}};
    struct attempt attempt =
        fixture_decode(fixture_model(arena, "lab", CHAT), response, SIZE_MAX, NULL, arena);
    assert_contains(attempt.error, "000 [cut]; try again");
    assert_null(strstr(attempt.error, "sk-"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_long_message_is_cut_between_words)};
    return RUN_ROWS(rows, is_classified) + cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
