/* runners_test.c - which commands are confined by default, and in which pipelines. */
#include "tests/unit/loader/fixture.h"

#define WRITER "{tools: [edit_file]}"

static bool is_confined(const char *command, const char *other_agent)
{
    g_autofree char *text = g_strdup_printf("model: local/m\ntools: {s: {mcp: {command: [srv]}}}\n"
                                            "agents: {a: {command: %s}, b: %s}",
                                            command, other_agent);
    return load_text(text)->agents.items[0].command->sandbox != NULL;
}

static void runners_are_found_behind_wrappers(UNUSED void **state)
{
    static const char *const runners[] = {
        "[make, test]",
        "[go, test, ./...]",
        "[env, CI=1, timeout, 60, cargo, test]",
        "[python3.12, -X, dev, -m, pytest]",
        "[python, -munittest]",
        "[python, manage.py, test]",
        "[node, --test]",
        "[npx, anything]",
        "[uv, run, check.py]",
        "[uvx, pytest@8]",
        "[bash, -o, pipefail, -ec, 'cd web && CI=1 npm test 2>&1 | tail']",
        "[sh, -c, 'if ./gradlew check; then echo ok; fi']",
        "[sh, -c, 'echo \"$(.venv/bin/pytest -q)\"']",
        "[env, sh, -c, \"bash -c 'make -j4'\"]",
        "[env, -S, 'make test']",
    };
    static const char *const others[] = {
        "[echo, make]",
        "[git, commit, -m, make]",
        "[ssh, host, make]",
        "[python3, report.py, make]",
        "[python3, -m, json.tool]",
        "[sh, -c, 'grep go notes; echo \"make test\" # make']",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(runners); i++)
        if (!is_confined(runners[i], WRITER))
            fail_msg("%s is not confined", runners[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (is_confined(others[i], WRITER))
            fail_msg("%s is confined", others[i]);
}

static void only_where_a_model_can_write(UNUSED void **state)
{
    assert_true(is_confined("[make]", "{tools: [run_background]}"));
    assert_true(is_confined("[make]", "{tools: [s]}"));
    assert_true(is_confined("[make]", "{claude_code: {}}"));
    assert_true(is_confined("[make]", "{tools: [shell], sandbox: {workspace: read, write: [b]}}"));
    assert_false(is_confined("[make]", "{tools: [shell], sandbox: {workspace: read}}"));
    assert_false(is_confined("[make]", "{tools: [read_file, shell], deny: [shell]}"));
    assert_false(is_confined("[make], sandbox: off", WRITER));
}

static void a_server_that_is_only_fetched_is_not_a_runner(UNUSED void **state)
{
    const struct tool *tools =
        load_text("model: local/m\nagents: {a: {tools: [fetched, built]}}\n"
                  "tools: {fetched: {mcp: {command: [npx, -y, '@scope/server']}},\n"
                  "        built: {mcp: {command: [cargo, run]}}}")
            ->agents.items[0]
            .tools.items;
    assert_true(!tools[0].command->sandbox && tools[1].command->sandbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(runners_are_found_behind_wrappers),
        FIXTURE_TEST(only_where_a_model_can_write),
        FIXTURE_TEST(a_server_that_is_only_fetched_is_not_a_runner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
