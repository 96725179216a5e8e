/* load_test.c - what a valid file becomes. */
#include <unistd.h>

#include "common/base/limits.h"
#include "tests/unit/loader/fixture.h"

static void defaults_are_filled_in(UNUSED void **state)
{
    const struct pipeline *pipeline =
        load_text("model: groq/openai/gpt-oss-20b\nagents:\n  a:\n  b: {command: [cat]}\n");
    assert_string_equal(pipeline->name, "p");
    assert_string_equal(pipeline->file, in_directory("p.yaml"));
    const struct agent *a = &pipeline->agents.items[0];
    assert_true(!a->instructions && !a->command && !a->model->temperature.known);
    assert_int_equal(a->timeout_ms, 3600000);
    assert_int_equal(a->model->max_tokens, 32000);
    assert_int_equal(a->model->least_max_tokens, 8192);
    assert_string_equal(a->model->name, "openai/gpt-oss-20b");
    assert_string_equal(a->model->provider->api_key_env, "GROQ_API_KEY");
    assert_int_equal(a->model->provider->idle_timeout_ms, 300000);
    assert_int_equal(a->model->provider->retries, 4);
    const struct agent *b = &pipeline->agents.items[1];
    assert_true(!b->model && !b->input_json && !b->command->idempotent);
    assert_int_equal(b->timeout_ms, 600000);
}

static void every_key_is_read_and_survives_the_wire(UNUSED void **state)
{
    const struct pipeline *loaded = load_text(
        "agents:\n"
        "  no: {instructions: 'Say ${HOME}', model: lab/m, max_tokens: 9, temperature: 0,\n"
        "       timeout_s: 1.001}\n"
        "  作者: {command: [sleep, 5, null, ''], input: json, idempotent: yes, env: [CI, tz]}\n"
        "name: 2024\n"
        "providers:\n"
        "  lab: {api: anthropic, base_url: 'http://[::1]:1/v1//', api_key_env: LAB,\n"
        "        headers_env: {X-Team: TEAM}, idle_timeout_s: 2, retries: 0}\n"
        "  openai: {api_key_env: MINE}\n");
    struct pipeline pipeline = through_the_wire(loaded);
    assert_string_equal(pipeline.name, "2024");
    const struct agent *a = &pipeline.agents.items[0];
    assert_string_equal(a->name, "no");
    assert_string_equal(a->instructions, "Say ${HOME}");
    assert_int_equal(a->timeout_ms, 1001);
    assert_int_equal(a->model->max_tokens, 9);
    assert_true(a->model->temperature.known && a->model->temperature.value == 0);
    const struct provider *lab = a->model->provider;
    assert_true(lab->api == API_ANTHROPIC && lab->retries == 0 && lab->idle_timeout_ms == 2000);
    assert_string_equal(lab->base_url, "http://[::1]:1/v1");
    assert_string_equal(lab->headers_env.items->header, "X-Team");
    assert_string_equal(lab->headers_env.items->variable, "TEAM");
    const struct agent *b = &pipeline.agents.items[1];
    assert_string_equal(b->name, "作者");
    assert_string_equal(joined(b->command->argv), "sleep|5|null|");
    assert_string_equal(joined(b->command->env), "CI|tz");
    assert_true(b->input_json && b->command->idempotent);
    assert_string_equal(joined(pipeline.secret_env),
                        "ANTHROPIC_API_KEY|DEEPSEEK_API_KEY|GEMINI_API_KEY|GROQ_API_KEY|LAB|MINE|"
                        "MISTRAL_API_KEY|OPENAI_API_KEY|OPENROUTER_API_KEY|TEAM|XAI_API_KEY");
}

static void a_built_in_keeps_the_keys_not_given(UNUSED void **state)
{
    set_variable("PORT", "9");
    set_variable("EMPTY", "");
    const struct pipeline *pipeline =
        load_text("providers:\n"
                  "  openai: {base_url: 'http://${EMPTY:-localhost}:${PORT:-1}/$v${EMPTY}'}\n"
                  "  xai: {api_key_env: null}\n"
                  "agents: {a: {model: '${UNSET:-openai/m}'}, b: {model: xai/m}}\n");
    const struct provider *openai = pipeline->agents.items[0].model->provider;
    assert_string_equal(openai->base_url, "http://localhost:9/$v");
    assert_string_equal(openai->api_key_env, "OPENAI_API_KEY");
    assert_int_equal(openai->api, API_OPENAI_RESPONSES);
    assert_null(pipeline->agents.items[1].model->provider->api_key_env);
}

static void the_model_option_replaces_every_model(UNUSED void **state)
{
    fixture.options.model = "local/small";
    const struct pipeline *pipeline =
        load_text("model: ${UNSET}\nagents: {a: {model: xai/m}, b: , c: {command: [cat]}}");
    assert_string_equal(pipeline->agents.items[0].model->name, "small");
    assert_string_equal(pipeline->agents.items[1].model->provider->name, "local");
    assert_null(pipeline->agents.items[2].model);
    fixture.options.model = "locl/small";
    assert_contains(refusal_of("agents: {a: }"), "p.yaml: unknown provider \"locl\"; did you mean");
}

static void steps_yield_as_the_lists_say(UNUSED void **state)
{
    /* After a step's name, ! is an output and ? an intermediate one. */
    static const struct {
        const char *keys, *flow;
        size_t agents;
    } cases[] = {
        {"", "abc!", 3},
        {"steps: [c, a, c]", "cac!", 2},
        {"output_from: [a]", "a!bc", 3},
        {"output_from: []", "abc", 3},
        {"intermediate_output_from: [b]", "ab?c", 3},
        {"steps: [a, b, a]\noutput_from: [a]\nintermediate_output_from: [b]", "a!b?a!", 2},
    };
    static const char *const marks[] = {"", [OUTPUT_FINAL] = "!", [OUTPUT_INTERMEDIATE] = "?"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct pipeline *pipeline = load_text(
            arena_printf(fixture.arena, "model: local/m\nagents: {a, b, c}\n%s", cases[i].keys));
        assert_int_equal(pipeline->flow->kind, STEP_SEQUENCE);
        g_autoptr(GString) flow = g_string_new(NULL);
        EACH (step, pipeline->flow->steps) {
            assert_int_equal(step->kind, STEP_AGENT);
            g_string_append_printf(flow, "%s%s", step->agent, marks[step->yields]);
        }
        assert_string_equal(flow->str, cases[i].flow);
        assert_int_equal(pipeline->agents.count, cases[i].agents);
    }
}

static void every_spelling_reads_alike(UNUSED void **state)
{
    static const char *const files[] = {
        "\xEF\xBB\xBF---\r\nmodel: local/m\r\n\r\nagents:\r\n  a:\r\n    max_tokens: 7\r\n"
        "    instructions: |-\r\n      é\r\n      😀\r\n...\r\n",
        "\xEF\xBB\xBF\t{\r\n\t\"model\"\n:\t\"local\\/m\",\n\t\"name\": null,\n\t\"agents\": "
        "{\"a\":"
        "{\"instructions\":\"\\u00e9\\n\\ud83d\\ude00\",\"max_tokens\":7}}}\n\t",
        "x-text: &text \"é\\n😀\"\n"
        "x-one: &one {max_tokens: 7, model: xai/m}\n"
        "x-two: &two {<<: *one, max_tokens: 8, instructions: *text}\n"
        "agents: {a: {model: !!str local/m, <<: [*one, *two]}}\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        const struct agent *agent = load_text(files[i])->agents.items;
        assert_string_equal(agent->instructions, "é\n😀");
        assert_string_equal(agent->model->provider->name, "local");
        assert_int_equal(agent->model->max_tokens, 7);
    }
}

static void json_keeps_what_yaml_would_fold(UNUSED void **state)
{
    const struct pipeline *pipeline = load_text("{\"model\": \"local/m\", \"agents\": {\"<<\": "
                                                "{\"instructions\": \"\x7f \xC2\x85 \\\\\"}}}");
    assert_string_equal(pipeline->agents.items->name, "<<");
    assert_string_equal(pipeline->agents.items->instructions, "\x7f \xC2\x85 \\");
}

static void command_paths_start_from_the_file(UNUSED void **state)
{
    write_file("top/sub/bin/run", "", 0700);
    write_file("top/sub/p.yaml", "agents: {a: {command: [bin/run, ./a/, ../b, c/d, ., ./...]}}",
               0600);
    assert_int_equal(symlink("top/sub", "link"), 0);
    const struct pipeline *pipeline = load_path("link/p.yaml");
    const char *top = in_directory("top");
    assert_string_equal(pipeline->file, in_directory("top/sub/p.yaml"));
    assert_string_equal(joined(pipeline->agents.items->command->argv),
                        arena_printf(fixture.arena,
                                     "%s/sub/bin/run|%s/sub/a/|%s/b|c/d|.|%s/sub/...", top, top,
                                     top, top));
}

static void a_pipe_takes_paths_from_the_current_directory(UNUSED void **state)
{
    static const char text[] = "agents: {a: {command: [./run]}}";
    write_file("run", "", 0700);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], text, strlen(text)), strlen(text));
    close(ends[1]);
    const struct pipeline *pipeline = load_path(arena_printf(fixture.arena, "/dev/fd/%d", ends[0]));
    close(ends[0]);
    assert_string_equal(joined(pipeline->agents.items->command->argv), in_directory("run"));
}

static void an_odd_file_name_still_gives_a_name(UNUSED void **state)
{
    g_autoptr(GString) path = g_string_new("\n");
    while (path->len < 100)
        g_string_append(path, "語");
    write_file(path->str, "agents: {a: {command: [cat]}}", 0600);
    const struct pipeline *pipeline = load_path(path->str);
    assert_true(g_utf8_validate(pipeline->name, -1, NULL) &&
                g_utf8_validate(pipeline->file, -1, NULL));
    assert_null(strchr(pipeline->name, '\n'));
    assert_in_range(strlen(pipeline->name), NAME_BYTES_MAX - 2, NAME_BYTES_MAX);
}

static void a_path_that_is_not_text_is_refused(UNUSED void **state)
{
    static const char *const paths[] = {"caf\xE9/p.yaml", "caf\xE9.yaml"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        write_file(paths[i], "agents: {a: {command: [cat]}}", 0600);
        assert_null(try_path(paths[i]));
        assert_contains(fixture.err.text, "is not UTF-8; rename");
    }
}

static void the_manual_is_right(UNUSED void **state)
{
    g_autofree char *manual = NULL;
    assert_true(g_file_get_contents(MANUAL, &manual, NULL, NULL));
    g_auto(GStrv) pieces = g_strsplit(manual, "```", 0);
    size_t examples = 0;
    for (char **piece = pieces; *piece; piece++)
        if (g_str_has_prefix(*piece, "yaml\n"))
            examples += load_text(*piece + strlen("yaml\n"))->agents.count > 0;
    assert_true(examples >= 4);
    g_auto(GStrv) names = g_strsplit(
        "openai anthropic gemini openrouter groq deepseek mistral xai ollama local", " ", 0);
    for (char **name = names; *name; name++) {
        fixture.options.model = arena_printf(fixture.arena, "%s/m", *name);
        const struct provider *provider = load_text("agents: {a}")->agents.items->model->provider;
        const char *key = provider->api_key_env;
        assert_contains(manual, arena_printf(fixture.arena, "| `%s` | `%s` | %s%s",
                                             api_names[provider->api], provider->base_url,
                                             key ? "`" : "none", key ? key : ""));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(defaults_are_filled_in),
        FIXTURE_TEST(every_key_is_read_and_survives_the_wire),
        FIXTURE_TEST(a_built_in_keeps_the_keys_not_given),
        FIXTURE_TEST(the_model_option_replaces_every_model),
        FIXTURE_TEST(steps_yield_as_the_lists_say),
        FIXTURE_TEST(every_spelling_reads_alike),
        FIXTURE_TEST(json_keeps_what_yaml_would_fold),
        FIXTURE_TEST(command_paths_start_from_the_file),
        FIXTURE_TEST(a_pipe_takes_paths_from_the_current_directory),
        FIXTURE_TEST(an_odd_file_name_still_gives_a_name),
        FIXTURE_TEST(a_path_that_is_not_text_is_refused),
        FIXTURE_TEST(the_manual_is_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
