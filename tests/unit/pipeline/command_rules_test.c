/* command_rules_test.c - rules such as shell(pytest *), by example and against real bash. */
#include <glib/gstdio.h>

#include "common/base/json.h"
#include "common/pipeline/gate.h"
#include "tests/unit/unit.h"

#define TEXTS_OF(...)                                                                              \
    ((struct texts){(const char *[]){__VA_ARGS__}, G_N_ELEMENTS(((const char *[]){__VA_ARGS__}))})
#define SEED 20270102
#define LINES_RUN 400

static enum gate gate_for(const char *tool, struct texts allow, struct texts deny, const char *line)
{
    struct tool source = {tool, TOOL_BUILTIN};
    struct agent agent = {.tools = {&source, 1}, .allow = allow, .deny = deny};
    g_autoptr(json_t) arguments = json_pack("{ss}", "command", line);
    g_autofree char *text = json_write(arguments, 0);
    return gate_of(&agent, &(struct action){"id", tool, text, tool});
}

struct example {
    const char *line;
    enum gate gate;
};

static void check(struct texts allow, struct texts deny, const struct example *examples)
{
    for (; examples->line; examples++)
        if (gate_for("shell", allow, deny, examples->line) != examples->gate ||
            gate_for("run_background", allow, deny, examples->line) != examples->gate)
            fail_msg("the gate for `%s` is not %d", examples->line, examples->gate);
}

static void every_command_must_be_allowed(UNUSED void **state)
{
    static const struct example examples[] = {
        {"pytest", GATE_ALLOW},
        {"pytest -k 'a; b' \"t \\$x\" tests/*.py | tail -5\ngit status;", GATE_ALLOW},
        {"'py'test && CI=1 make test-unit", GATE_ALLOW},
        {"pytest; rm x", GATE_ASK},
        {"pytest2", GATE_ASK},
        {"./pytest", GATE_ASK},
        {"PATH=. pytest", GATE_ASK},
        {"'CI=1' make test-unit", GATE_ASK},
        {"CI=1 make test-{a,b}", GATE_ASK},
        {"git status --short", GATE_ASK},
        {"pytest $(id)", GATE_ASK},
        {"pytest \"`id`\"", GATE_ASK},
        {"pytest > log", GATE_ASK},
        {"pytest & pytest", GATE_ASK},
        {"pytest 'open", GATE_ASK},
        {"pytest # '\nrm x # '", GATE_ASK},
        {"printf %s x", GATE_ALLOW},
        {"printf -v 'a[$(id)]' x", GATE_ASK},
        {"", GATE_ASK},
        {0},
    };
    check(TEXTS_OF("shell(pytest *)", "shell(tail *)", "shell(git status)", "shell(printf *)",
                   "shell(CI=1 make test-*)"),
          (struct texts){0}, examples);
    assert_int_equal(gate_for("shell", TEXTS_OF("run_background(ls)"), (struct texts){0}, "ls"),
                     GATE_ASK);
}

static void a_denied_command_never_runs_unasked(UNUSED void **state)
{
    static const struct example examples[] = {
        {"git log | grep push", GATE_ALLOW},
        {"find . -name x", GATE_ALLOW},
        {"ls && git push", GATE_DENY},
        {"A=1 /usr/bin/git 'pu'sh origin", GATE_DENY},
        {"git push; echo $?", GATE_DENY},
        {"git -C . push", GATE_ASK},
        {"git {push,}", GATE_ASK},
        {"timeout 5 git push", GATE_ASK},
        {"env bash -c 'git push'", GATE_ASK},
        {"echo $(git push)", GATE_ASK},
        {"if true; then git push; fi", GATE_ASK},
        {0},
    };
    check(TEXTS_OF("*"), TEXTS_OF("shell(git push *)"), examples);
}

static char *random_line(GRand *random)
{
    static const char *const pieces[] = {
        "ok go", "ok go",  "; ok go", "ok",  "go", "bad", " bad", " ",  " ",      "\t",    "\n",
        ";",     "&&",     "||",      "|",   "&",  "'",   "'",    "\"", "\"",     "\\",    "\\\n",
        "\\\"",  "$(bad)", "`bad`",   "$'",  "$x", "#",   " #",   ">f", "<(bad)", "(",     ")",
        "{",     "}",      "{,}",     "b?d", "*",  "x=",  "!",    "\r", "é",      "';bad'"};
    GString *line = g_string_new(g_rand_int_range(random, 0, 4) ? "ok go " : "");
    for (int left = g_rand_int_range(random, 1, 9); left > 0; left--)
        g_string_append(line, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_string_free(line, FALSE);
}

/* No program is on PATH, so bash reports each command that it would run. Returns their first two
 * words, a line for each. */
static char *commands_that_bash_runs(const char *folder, const char *line)
{
    const char *env[] = {
        "PATH=/nonexistent",
        "BASH_FUNC_command_not_found_handle%%=() { printf '%q %q\\n' \"$1\" \"$2\" "
        ">&2; [[ $3 ]]; }",
        NULL};
    const char *argv[] = {"/bin/bash", "--norc", "-c", "--", line, NULL};
    char *report = NULL;
    assert_true(g_spawn_sync(folder, (char **)argv, (char **)env, G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                             NULL, NULL, &report, NULL, NULL));
    return report;
}

/* Runs each random line that the gate lets through. `forbidden` is for what bash reports. */
static void check_against_bash(struct texts allow, struct texts deny, const char *forbidden)
{
    g_autofree char *folder = g_dir_make_tmp("troupe-test-XXXXXX", NULL);
    g_autofree char *bait = g_build_filename(folder, "bad", NULL);
    assert_true(g_file_set_contents(bait, "", 0, NULL));
    g_autofree char *control = commands_that_bash_runs(folder, "ok go; b?d");
    assert_true(g_regex_match_simple(forbidden, control, G_REGEX_MULTILINE, 0));

    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    int run = 0;
    for (int tried = 0; run < LINES_RUN && tried < 100 * LINES_RUN; tried++) {
        g_autofree char *line = random_line(random);
        if (gate_for("shell", allow, deny, line) != GATE_ALLOW)
            continue;
        run++;
        g_autofree char *report = commands_that_bash_runs(folder, line);
        if (!*report || g_regex_match_simple(forbidden, report, G_REGEX_MULTILINE, 0))
            fail_msg("`%s` was allowed, and ran: %s", line, report);
    }
    assert_int_equal(run, LINES_RUN);
    /* The folder can be removed only if no redirection made a file. */
    assert_int_equal(g_remove(bait), 0);
    assert_int_equal(g_rmdir(folder), 0);
}

static void bash_runs_nothing_outside_the_rules(UNUSED void **state)
{
    check_against_bash(TEXTS_OF("shell(ok go *)"), (struct texts){0}, "^(?!ok go$).");
    check_against_bash(TEXTS_OF("shell"), TEXTS_OF("shell(bad *)"), "^bad ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_must_be_allowed),
        cmocka_unit_test(a_denied_command_never_runs_unasked),
        cmocka_unit_test(bash_runs_nothing_outside_the_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
