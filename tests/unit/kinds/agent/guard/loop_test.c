/* loop_test.c - loops are caught on time, and progress never is. */
#include <stdbool.h>

#include "actors/kinds/agent/guard/loop_guard.h"
#include "actors/kinds/agent/guard/signature.h"
#include "common/base/arena.h"
#include "common/base/error.h"
#include "tests/unit/unit.h"

#define STEPS 120
#define CALLS_MAX 6
#define FAILING "FAILED tests/test_app.py::test_sum - assert 3 == 4\n1 failed"
#define SHELL(command) "shell", "{\"command\": \"" command "\"}"
#define EDIT "edit_file", "{\"path\": \"app.py\", \"new\": \"x = #\"}"

/* The calls are made over and over. Each # is the number of the round. */
struct story {
    const char *name;
    struct {
        const char *tool, *arguments, *output;
    } calls[CALLS_MAX];
    int warns_at, stops_at; /* steps, from 1 */
    const char *says;
    bool is_one_step; /* all of the calls at once */
};

static const char *numbered(struct arena *arena, const char *text, size_t round)
{
    GString *out = g_string_new(text);
    g_string_replace(out, "#", arena_printf(arena, "%zu", round), 0);
    return arena_adopt(arena, g_string_free(out, FALSE));
}

static void play(const struct story *story)
{
    g_autoptr(Arena) arena = arena_create();
    struct loop_guard *guard = loop_guard_create();
    size_t count = 1;
    while (count < CALLS_MAX && story->calls[count].tool)
        count++;
    size_t made = 0;
    for (int step = 1; step <= (story->stops_at ? story->stops_at : STEPS); step++) {
        struct observation actions[CALLS_MAX];
        size_t at_once = story->is_one_step ? count : 1;
        for (size_t i = 0; i < at_once; i++, made++) {
            const char *tool = story->calls[made % count].tool;
            const char *text = numbered(arena, story->calls[made % count].arguments, made / count);
            actions[i] = (struct observation){
                arena_adopt(arena, action_signature(tool, text)),
                arena_adopt(arena, action_category(tool, text)),
                numbered(arena, story->calls[made % count].output, made / count)};
        }
        enum loop_verdict wanted = step == story->stops_at ? LOOP_STOP : LOOP_WARN;
        if (!story->warns_at || step < story->warns_at)
            wanted = LOOP_FINE;
        enum loop_verdict verdict = loop_guard_observe(guard, actions, at_once);
        const char *said = loop_guard_explain(guard);
        if (verdict != wanted || (verdict == LOOP_FINE) != !*said ||
            (verdict == LOOP_STOP && !strstr(said, story->says)))
            fail_msg("%s: verdict %d at step %d: %s", story->name, verdict, step, said);
    }
    loop_guard_destroy(guard);
}

static void progress_is_never_a_loop(UNUSED void **state)
{
    static const struct story stories[] = {
        {"a poll", {{SHELL("cat status"), "# done"}}},
        {"a poll with sleeps", {{SHELL("sleep 5"), "(no output)"}, {SHELL("cat status"), "#%"}}},
        {"waiting for a change", {{SHELL("sleep 2; cat status.txt"), "The build is pending"}}},
        {"waiting in a step of its own", {{SHELL("sleep 0.5"), ""}, {SHELL("cat status"), "busy"}}},
        {"waiting with a tool", {{"browser__wait_for", "{}", "Nothing has happened"}}},
        {"numbers past a double", {{"get", "{\"id\": 0.1000000000000000000000#1}", "ok"}}},
        {"a poll in two spellings", {{SHELL("ls -l out"), "# a"}, {SHELL("ls out/"), "# b"}}},
        {"a poll that flips", {{SHELL("cat lock"), "held"}, {SHELL("cat lock"), "free"}}},
        {"a poll of a clock", {{SHELL("job"), "build: still running (#.5s)"}}},
        {"a poll of elapsed time", {{SHELL("job"), "Elapsed time: #.25 s"}}},
        {"a countdown", {{SHELL("job"), "ready in #.5s"}}},
        {"a poll of an age", {{SHELL("job"), "Up # seconds"}}},
        {"progress with a timing", {{SHELL("pytest"), "# failed in 0.#s"}}},
        {"silence", {{SHELL("mkdir d#"), ""}}},
        {"silence, in words", {{SHELL("mkdir d#"), "(no output)"}}},
        {"silence, and a status", {{SHELL("test -f #"), "(no output)\n[exit status 1]"}}},
        {"a status, and silence", {{SHELL("test -f #"), "Failed with exit status 1: (no output)"}}},
        {"empty searches", {{"search_files", "{\"pattern\": \"#\"}", "No matches in 212 files."}}},
        {"a search that exits with 1",
         {{SHELL("grep -r w# lib"), "Failed: [No output.]\n[The command exited with status 1.]"}}},
        {"a search past a hidden file",
         {{SHELL("grep -r w# ."),
           "Failed: grep: ./.env: Permission denied\n[The command exited with status 2.]"}}},
        {"a tool that exits with 1",
         {{"has", "{\"id\": #}", "Failed: The tool exited with status 1.\n"}}},
        {"empty searches, with advice",
         {{"search_files", "{\"pattern\": \"#\"}",
           "[No matches.]\n[node_modules and virtualenvs are searched only when named.]\n"}}},
        {"empty files", {{"read_file", "{\"path\": \"#/__init__.py\"}", "[The file is empty.]"}}},
        {"edits of a file with an alarming name", {{EDIT, "Replaced 1 occurrence in error."}}},
        {"counts", {{SHELL("grep -c foo f#"), "0\n"}}},
        {"edits", {{EDIT, "ok"}}},
        {"edits, in words", {{EDIT, "Replaced 1 occurrence in common/error.c."}}},
        {"records", {{"store", "{\"id\": #}", "{\"success\": true, \"rows\": 1}"}}},
        {"the same prefix", {{SHELL("cd app && make t#"), ""}, {SHELL("cd app && ls d#"), ""}}},
        {"paging", {{"read_file", "{\"path\": \"f\", \"offset\": #00}", "the text of page #"}}},
        {"paging in a shell", {{SHELL("cat f | head -#50 | tail -50"), "the text of page #"}}},
        {"edit and test", {{EDIT, "ok"}, {SHELL("pytest"), FAILING}}},
        {"edit and test at once", {{EDIT, "ok"}, {SHELL("pytest"), FAILING}}, .is_one_step = true},
        {"two tries and an edit",
         {{SHELL("make"), FAILING}, {SHELL("make"), FAILING}, {EDIT, "ok"}}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(stories); i++)
        play(&stories[i]);
}

static void a_loop_is_warned_at_three_and_stopped_at_six(UNUSED void **state)
{
    static const struct story stories[] = {
        {"one call",
         {{SHELL("ls"), "a"}},
         3,
         6,
         "same results 6 times in a row, most recently: shell {\"command\":\"ls\"}. Try"},
        {"one silent call", {{SHELL("true"), "(no output)"}}, 3, 6, "the same calls"},
        {"one batch", {{SHELL("ls"), "a"}, {SHELL("pwd"), "/"}}, 3, 6, "the same calls", true},
        {"a cycle of two", {{SHELL("ls"), "a"}, {SHELL("pwd"), "/"}}, 6, 12, "\"ls\"}, then shell"},
        {"a cycle of three",
         {{SHELL("ls"), "a"}, {SHELL("pwd"), "/"}, {SHELL("id"), "me"}},
         9,
         18,
         "6 times"},
        {"a cycle of six",
         {{SHELL("cat a"), "1"},
          {SHELL("cat b"), "2"},
          {SHELL("cat c"), "3"},
          {SHELL("cat d"), "4"},
          {SHELL("cat e"), "5"},
          {SHELL("cat f"), "6"}},
         18,
         36,
         "a cycle of 6 steps"},
        {"a search for the word sleep", {{SHELL("grep sleep 1.txt"), "a"}}, 3, 6, "the same calls"},
        {"one finding, reworded",
         {{SHELL("grep -r foo lib"), "lib/a.c:foo()"},
          {SHELL("grep -rn foo lib"), "lib/a.c:12:foo()"},
          {SHELL("rg -in foo ./lib"), "./lib/a.c:12:foo()"}},
         3,
         6,
         "nearly the same calls"},
        {"one search",
         {{SHELL("grep -rn foo lib/"), "(no output)"},
          {SHELL("rg -i 'foo' lib || echo none"), "none"},
          {SHELL("grep -R foo ./lib 2>/dev/null | head -#"), ""}},
         3,
         6,
         "nearly the same calls"},
        {"one error", {{EDIT, "The old text was not found."}}, 3, 6, "Your calls differed"},
        {"one short error", {{SHELL("run #"), "KeyError"}}, 3, 6, "Your calls differed"},
        {"one error and a status",
         {{SHELL("run #"), "sh: run: not found\n[exit status 127]"}},
         3,
         6,
         "Your calls differed"},
        {"one short failure",
         {{SHELL("run #"), "Failed: no\n[The command exited with status 1.]"}},
         3,
         6,
         "Your calls differed"},
        {"tests timed by Node",
         {{SHELL("node --test"), "not ok 1 - sum\n  duration_ms: 3.#\nduration_ms 17#.25"}},
         3,
         6,
         "the same calls"},
        {"one page", {{SHELL("curl h/#"), "<h1>Welcome to the server</h1>"}}, 3, 6, "differed"},
        {"timed tests", {{SHELL("pytest"), FAILING " in 0.#s"}}, 3, 6, "the same calls"},
        {"timed otherwise",
         {{SHELL("check"), "Running 1 test\nx sum (# ms)\nTime: 1.# s\nreal\t0m0.#s\n"
                           "Total Test time (real) =   0.# sec"}},
         3,
         6,
         "the same calls"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(stories); i++)
        play(&stories[i]);
}

static void steps_with_no_actions_repeat(UNUSED void **state)
{
    struct loop_guard *guard = loop_guard_create();
    for (int step = 1; step <= 6; step++)
        assert_int_equal(loop_guard_observe(guard, NULL, 0), (step >= 3) + (step == 6));
    assert_contains(loop_guard_explain(guard), "called no tool and did not finish, 6 times");
    loop_guard_destroy(guard);
}

static void something_new_starts_the_count_again(UNUSED void **state)
{
    static const char calls[] = "aaaaabaaa";
    static const char verdicts[] = "001110001";
    struct loop_guard *guard = loop_guard_create();
    for (size_t i = 0; calls[i]; i++) {
        struct observation action = {(char[]){calls[i], '\0'}, NULL, ""};
        assert_int_equal(loop_guard_observe(guard, &action, 1), verdicts[i] - '0');
    }
    loop_guard_destroy(guard);
}

static void options_that_show_more_are_progress(UNUSED void **state)
{
    static const struct observation listings[] = {
        {"shell ls", "shell ls", "a\n"},
        {"shell ls -a", "shell ls", ".\n..\na\n"},
        {"shell ls -la", "shell ls", "total 0\n-rw-r--r-- 1 me me 0 a\n"},
    };
    struct loop_guard *guard = loop_guard_create();
    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++)
        assert_int_equal(loop_guard_observe(guard, &listings[i], 1), LOOP_FINE);
    loop_guard_destroy(guard);
}

static void a_long_call_is_quoted_in_part(UNUSED void **state)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (text->len < 1000000)
        g_string_append(text, "語 in 1");
    struct loop_guard *guard = loop_guard_create();
    for (int i = 0; i < 3; i++)
        loop_guard_observe(guard, &(struct observation){text->str, NULL, text->str}, 1);
    assert_true(g_utf8_validate(loop_guard_explain(guard), -1, NULL));
    assert_in_range(strlen(loop_guard_explain(guard)), 200, 400);
    loop_guard_destroy(guard);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(progress_is_never_a_loop),
        cmocka_unit_test(a_loop_is_warned_at_three_and_stopped_at_six),
        cmocka_unit_test(steps_with_no_actions_repeat),
        cmocka_unit_test(something_new_starts_the_count_again),
        cmocka_unit_test(options_that_show_more_are_progress),
        cmocka_unit_test(a_long_call_is_quoted_in_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
