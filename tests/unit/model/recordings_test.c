/* Recorded traffic of real providers, from two folders in $TROUPE_TEST_DATA. */
#include <glob.h>
#include <stdio.h>

#include "tests/unit/model/fixture.h"

static const struct folder {
    const char *name;
    size_t count;
} folders[] = {{"recordings", 70}, {"more-recordings", 33}};

/* Cached tokens that pass the prompt's count cannot be among it, so they are added to it. */
static void check_usage(const json_t *expect, const struct usage *usage)
{
    assert_int_equal(usage != NULL, member(expect, "output_tokens") != NULL);
    if (!usage)
        return;
    int64_t input = json_integer_value(member(expect, "input_tokens"));
    int64_t cached = json_integer_value(member(expect, "cached_input_tokens"));
    if (member(expect, "input_tokens"))
        assert_int_equal(usage->input_tokens, cached > input ? input + cached : input);
    assert_int_equal(usage->cached_input_tokens, cached);
    assert_int_equal(usage->output_tokens, json_integer_value(member(expect, "output_tokens")));
}

static void check_reply(const json_t *about, const struct reply *reply)
{
    const json_t *expect = member(about, "expect");
    assert_string_equal(stop_names[reply->stop], member_text(expect, "stop"));
    assert_string_equal(reply->text, reply->stop == STOP_REFUSAL
                                         ? member_text(about, "refusal_text")
                                         : member_text(expect, "text"));
    const json_t *calls = member(expect, "tool_calls");
    assert_int_equal(reply->calls.count, json_array_size(calls));
    for (size_t i = 0; i < reply->calls.count; i++) {
        const struct tool_call *call = &reply->calls.items[i];
        json_auto_t *arguments = json_loads(call->arguments, 0, NULL);
        assert_string_not_equal(call->id, "");
        assert_string_equal(call->name, member_text(json_array_get(calls, i), "name"));
        assert_true(json_equal(arguments, member(json_array_get(calls, i), "arguments")));
    }
}

static enum attempt_outcome expected_failure(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    if (strstr(name, "context"))
        return ATTEMPT_OVERFLOW;
    bool may_pass = strstr(name, "-429.") || strstr(name, "groq") || strstr(name, "error-field");
    return may_pass ? ATTEMPT_RETRYABLE : ATTEMPT_FAILED;
}

static void check_attempt(const char *path, const json_t *about, struct attempt attempt)
{
    const json_t *expect = member(about, "expect");
    check_usage(expect, attempt.usage);
    if (attempt.reply) {
        assert_null(member(expect, "error"));
        check_reply(about, attempt.reply);
        return;
    }
    /* Only a tool that the provider runs can pause a turn, and troupe offers none. */
    if (member_is(expect, "stop", "pause_turn")) {
        assert_contains(attempt.error, "pause_turn");
        assert_int_equal(attempt.outcome, ATTEMPT_FAILED);
        return;
    }
    assert_non_null(member(expect, "error"));
    g_autofree char *message = g_strdup(member_text(expect, "error"));
    if (g_str_has_suffix(message, "."))
        message[strlen(message) - 1] = '\0';
    assert_contains(attempt.error, message);
    assert_int_equal(attempt.outcome, expected_failure(path));
}

/* Each signature and piece of encrypted reasoning that the provider finished must go back to it.
 * The results of its own searches need not, since troupe asks for none. */
static void check_replay(const struct model *model, const struct reply *reply, const char *body,
                         struct arena *arena)
{
    struct entry entries[] = {{.role = ROLE_USER, .text = "task"},
                              {.role = ROLE_ASSISTANT, .reply = reply},
                              {.role = ROLE_USER, .text = "go on"}};
    const char *request = model_encode(model, &(struct prompt){.entries = {entries, 3}}, arena);
    g_autoptr(GRegex) opaque = g_regex_new(
        "^(?!.*\"response\\.(?:output_item\\.added|completed)\")(?!.*web_search_tool_result).*"
        "\"(?:signature|thought_signature|encrypted_content|data)\": ?\"([^\"\\\\]+)\"",
        G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(opaque, body, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *value = g_match_info_fetch(match, 1);
        assert_contains(request, value);
    }
}

static enum api api_named(const char *name)
{
    enum api api = API_OPENAI_CHAT;
    while (!g_str_equal(api_names[api], name))
        api++;
    return api;
}

static void decodes_as_expected(void **state)
{
    const char *path = *(char **)*state; /* of the JSON file that describes the recording */
    g_autoptr(Arena) arena = arena_create();
    json_auto_t *about = json_load_file(path, 0, NULL);
    const json_t *expect = member(about, "expect");
    g_autofree char *body = NULL;
    gsize size = 0;
    assert_true(g_file_get_contents(
        arena_printf(arena, "%.*sbody", (int)(strlen(path) - strlen("json")), path), &body, &size,
        NULL));
    const struct model *model =
        fixture_model(arena, member_text(about, "vendor"), api_named(member_text(about, "api")));
    struct response response = {.status = (int)json_integer_value(member(about, "status")),
                                .body = {body, size}};
    const size_t steps[] = {SIZE_MAX, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(GString) shown = g_string_new(NULL);
        struct attempt attempt = fixture_decode(model, response, steps[i], shown, arena);
        assert_string_equal(shown->str, member_text(expect, "text"));
        assert_int_equal(attempt.may_be_billed, response.status == 200);
        check_attempt(path, about, attempt);
        if (attempt.reply && attempt.reply->stop <= STOP_TOOL_CALLS)
            check_replay(model, attempt.reply, body, arena);
    }
}

static int run_folder(const char *data, const struct folder *folder)
{
    g_autofree char *pattern = g_build_filename(data, folder->name, "*.json", NULL);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    int failed = 1;
    if (found.gl_pathc < folder->count)
        printf("%s: found %zu of %zu recordings\n", pattern, found.gl_pathc, folder->count);
    else
        failed = run_rows(found.gl_pathv, found.gl_pathc, sizeof(char *), decodes_as_expected);
    globfree(&found);
    return failed;
}

int main(void)
{
    const char *data = getenv("TROUPE_TEST_DATA");
    if (!data || !*data) {
        puts("skipped: TROUPE_TEST_DATA does not name the folder that holds recordings/ and "
             "more-recordings/");
        return UNIT_SKIPPED;
    }
    int failed = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        failed += run_folder(data, &folders[i]);
    return failed != 0;
}
