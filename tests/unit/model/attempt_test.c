/* model_attempt against a real server on loopback. */
#include <arpa/inet.h>
#include <unistd.h>

#include "actors/model/endpoint.h"
#include "common/base/clock.h"
#include "tests/unit/model/fixture.h"
#include "tests/unit/net/loopback.h"

#define PATIENCE_MS 30000
#define TEXT_CHUNK "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"
#define REPLY TEXT_CHUNK "data: [DONE]\n\n"
#define KEY "made-up-key"

static struct attempt attempt_at(struct model *model, const char *url, int64_t timeout_ms,
                                 struct arena *arena)
{
    fixture_provider(model)->base_url = url;
    g_autoptr(Http) http = http_create();
    struct call_hooks hooks = {.deadline_ms = clock_monotonic_ms() + timeout_ms};
    return model_attempt(http, model, "{}", &hooks, arena);
}

static const struct row {
    const char *name, *key;
    struct act act;
    enum attempt_outcome outcome;
    bool may_be_billed;
    const char *says;
    int64_t retry_after_ms;
} rows[] = {
    {"a reply", KEY, {.body = REPLY}, ATTEMPT_REPLIED, true},
    {"a reply whose response never ends", KEY, {OK_UNTIL_CLOSE REPLY}, ATTEMPT_REPLIED, true},
    {"a cut stream",
     KEY,
     {OK_UNTIL_CLOSE TEXT_CHUNK, .closes = true},
     ATTEMPT_RETRYABLE,
     true,
     "broke off"},
    {"no answer", KEY, {.closes = true}, ATTEMPT_RETRYABLE, true, "lost the connection"},
    {"only pings",
     KEY,
     {OK_UNTIL_CLOSE, .repeated = ": ping\n\n"},
     ATTEMPT_RETRYABLE,
     true,
     "nothing came for 1 s; if the model is only slow, raise the provider's idle_timeout_s"},
    {"a refusal whose body is cut",
     KEY,
     {"HTTP/1.1 429 No\r\nRetry-After: 2\r\nContent-Length: 9\r\n\r\n{", .closes = true},
     ATTEMPT_RETRYABLE,
     false,
     "HTTP 429",
     2000},
    {"told not to retry",
     KEY,
     {"HTTP/1.1 503 No\r\nX-Should-Retry: false\r\n\r\n", .closes = true},
     ATTEMPT_FAILED,
     false,
     "HTTP 503"},
    {"no time left", KEY, {0}, ATTEMPT_ABANDONED, false, "ran out"},
    {"no key", NULL, {0}, ATTEMPT_FAILED, false, "provider lab: LAB_KEY is not set"},
    {"a blank key", " \n", {0}, ATTEMPT_FAILED, false, "LAB_KEY is empty"},
    {"a key of two lines", KEY "\nX: y", {0}, ATTEMPT_FAILED, false, "LAB_KEY has a line break"},
};

static void ends_as_expected(void **state)
{
    const struct row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(Loopback) server = loopback_start(&row->act, 1);
    clearenv();
    if (row->key)
        setenv("LAB_KEY", row->key, 1);
    struct model *model = fixture_model(arena, "lab", CHAT);
    if (row->act.repeated)
        fixture_provider(model)->idle_timeout_ms = 1000;
    int64_t timeout_ms = row->outcome == ATTEMPT_ABANDONED ? 0 : PATIENCE_MS;
    struct attempt attempt = attempt_at(model, server->url, timeout_ms, arena);
    assert_int_equal(attempt.outcome, row->outcome);
    assert_int_equal(attempt.may_be_billed, row->may_be_billed);
    assert_int_equal(attempt.retry_after_ms, row->retry_after_ms);
    assert_int_equal(loopback_count(server, "POST"), row->may_be_billed || row->act.bytes);
    if (row->says) {
        assert_contains(attempt.error, row->says);
        assert_null(strstr(attempt.error, KEY));
    } else {
        assert_string_equal(attempt.reply->text, "a");
    }
}

static const struct address_row {
    const char *name;
    enum api api;
    const char *extra_header, *target, *headers;
} address_rows[] = {
    {"chat", CHAT, "X-Team", "/v1/chat/completions?v=1",
     "Authorization: Bearer " KEY "\r\nX-Team: blue\r\n"},
    {"a header of the user's replaces ours", RESPONSES, "authorization", "/v1/responses?v=1",
     "application/json\r\nauthorization: blue\r\nContent-Length"},
    {"anthropic", ANTHROPIC, "X-Team", "/v1/messages?v=1",
     "anthropic-version: 2026-10-21\r\nx-api-key: " KEY "\r\n"},
};

static void is_addressed(void **state)
{
    const struct address_row *row = *state;
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(Loopback) server = loopback_start(NULL, 0);
    setenv("LAB_KEY", " " KEY "\r\n", 1);
    setenv("TEAM", "blue", 1);
    struct model *model = fixture_model(arena, "lab", row->api);
    struct header_env extra = {row->extra_header, "TEAM"};
    fixture_provider(model)->headers_env = (struct header_env_list){&extra, 1};
    attempt_at(model, arena_printf(arena, "%s/v1?v=1", server->url), PATIENCE_MS, arena);
    g_autofree char *log = loopback_log(server);
    assert_contains(log, arena_printf(arena, "POST %s HTTP", row->target));
    assert_contains(log, row->headers);
}

static void an_unreachable_server_is_named_without_secrets(UNUSED void **state)
{
    /* A port that is ours, where nothing listens. */
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int deaf = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(deaf, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(deaf, (struct sockaddr *)&address, &size), 0);
    g_autoptr(Arena) arena = arena_create();
    const char *place = arena_printf(arena, "127.0.0.1:%d/v1", ntohs(address.sin_port));
    struct model *model = fixture_model(arena, "lab", CHAT);
    fixture_provider(model)->api_key_env = NULL;
    struct attempt attempt = attempt_at(
        model, arena_printf(arena, "http://me:secret@%s?key=secret", place), PATIENCE_MS, arena);
    close(deaf);
    assert_int_equal(attempt.outcome, ATTEMPT_RETRYABLE);
    assert_false(attempt.may_be_billed);
    assert_contains(
        attempt.error,
        arena_printf(arena, "cannot reach http://%s: Connection refused; check", place));
}

static void bedrock_gets_the_old_version_for_its_older_models(UNUSED void **state)
{
    static const char *const versions[][2] = {{"anthropic.claude-haiku-4-5", "2023-06-01"},
                                              {"anthropic.claude-opus-5-5", "2026-10-21"}};
    g_autoptr(Arena) arena = arena_create();
    struct model *model = fixture_model(arena, "lab", ANTHROPIC);
    fixture_provider(model)->base_url = "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1";
    fixture_provider(model)->api_key_env = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        struct http_header_list headers;
        struct error err;
        model->name = versions[i][0];
        assert_int_equal(endpoint_model_headers(model, NULL, &headers, arena, &err), 0);
        assert_string_equal(headers.items[headers.count - 1].value, versions[i][1]);
    }
}

int main(void)
{
    clearenv();
    struct error err;
    if (http_global_init(&err) < 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bedrock_gets_the_old_version_for_its_older_models),
        cmocka_unit_test(an_unreachable_server_is_named_without_secrets)};
    int failed = RUN_ROWS(rows, ends_as_expected) + RUN_ROWS(address_rows, is_addressed);
    return failed + cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
