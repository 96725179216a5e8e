/* file_tools_test.c - the five file tools, on real files. They need no bubblewrap. */
#include "tests/unit/tools/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/workspace_check.h"
#include "common/pipeline/builtin_tools.h"

static const char *read_of(const char *path)
{
    return succeeds("read_file", arena_printf(arena, "{'path':'%s'}", path));
}

static const char *read_fails(const char *path)
{
    return fails("read_file", arena_printf(arena, "{'path':'%s'}", path));
}

static const char *write_fails(const char *path)
{
    return fails("write_file", arena_printf(arena, "{'path':'%s','content':'x'}", path));
}

static void schemas_are_json(void **state UNUSED)
{
    const char *names[] = {"read_file",  "list_files", "search_files",
                           "write_file", "edit_file",  "shell"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        json_t *schema = json_loads(builtin_tool_find(names[i])->parameters, 0, NULL);
        assert_true(json_is_object(json_object_get(schema, "properties")));
        json_decref(schema);
    }
    assert_null(builtin_find("read"));
}

static void reads_ranges(void **state UNUSED)
{
    host("seq 5 >five; : >empty; printf '\\357\\273\\277a\\r\\nb\\377' >odd");
    assert_string_equal(read_of("five"), "1\t1\n2\t2\n3\t3\n4\t4\n5\t5\n[Lines 1 to 5 of 5.]");
    assert_string_equal(succeeds("read_file", "{'path':'five','offset':2,'limit':2.0}"),
                        "2\t2\n3\t3\n[Lines 2 to 3 of 5. To go on, read with offset 4.]");
    assert_string_equal(succeeds("read_file", "{'path':'five','offset':5,'limit':1e30}"),
                        "5\t5\n[Lines 5 to 5 of 5.]");
    assert_contains(fails("read_file", "{'path':'five','offset':6}"), "ends at line 5");
    assert_string_equal(read_of("empty"), "[The file is empty.]");
    assert_string_equal(read_of("odd"), "1\ta\n2\tb\uFFFD\n[Lines 1 to 2 of 2.]");
    assert_contains(read_fails("absent"), "does not exist");
}

static void pages_cover_a_long_file_exactly(void **state UNUSED)
{
    const char *whole = host("seq 30000 >long; paste long long");
    assert_true(g_str_has_suffix(read_of("long"), "\n29999\n30000\n"));
    g_autoptr(GString) joined = g_string_new(NULL);
    for (long offset = 1; offset;) {
        const char *page =
            succeeds("read_file", arena_printf(arena, "{'path':'long','offset':%ld}", offset));
        g_string_append_len(joined, page, (gssize)strcspn(page, "["));
        const char *next = strstr(page, "offset ");
        offset = next ? strtol(next + strlen("offset "), NULL, 10) : 0;
    }
    assert_string_equal(joined->str, whole);
}

static void odd_files_are_bounded(void **state UNUSED)
{
    host("mkfifo pipe; mkdir folder; ln -s loop loop; truncate -s 8G sparse; "
         "yes é | head -n 300000 | tr -d '\\n' >wide; echo END >>wide; "
         "head -c 90000 /dev/zero | tr '\\0' '\\377' >invalid");
    assert_contains(read_fails("pipe"), "pipe, socket or device");
    assert_contains(write_fails("pipe"), "pipe, socket or device");
    assert_contains(read_fails("folder"), "is a folder");
    assert_contains(write_fails("."), "is a folder");
    assert_contains(read_fails("loop"), "loop");
    assert_contains(read_fails("sparse"), "binary");
    assert_contains(fails("edit_file", "{'path':'sparse','old_text':'a','new_text':''}"), "MiB");
    const char *wide = read_of("wide");
    assert_contains(wide, "rest of line 1");
    assert_contains(wide, "éEND");
    assert_lacks(wide, "\uFFFD");
    assert_contains(read_of("invalid"), "rest of line 1");
    assert_contains(succeeds("search_files", "{'pattern':'END'}"), "not searched to their end");
}

static void paths_stay_inside(void **state UNUSED)
{
    host("mkdir a; echo in >a/f; ln -s a/f near; ln -s \"$PWD/a\" far; "
         "ln -s ../outside out; ln -s .. up; ln -s ../new dangling");
    const char *inside[] = {"near", "far/f", "a/../a/./f", at("work/a/f"), "../work/a/f"};
    for (size_t i = 0; i < G_N_ELEMENTS(inside); i++)
        assert_string_equal(read_of(inside[i]), "1\tin\n[Lines 1 to 1 of 1.]");
    const char *outside[] = {"../outside", "out",      "up/outside", at("outside"),
                             "~/private",  "dangling", "../work2/f", "new/../../outside"};
    for (size_t i = 0; i < G_N_ELEMENTS(outside); i++) {
        assert_contains(read_fails(outside[i]), "outside the workspace");
        assert_contains(write_fails(outside[i]), "outside the workspace");
    }
    assert_contains(fails("list_files", "{'path':'up'}"), "outside the workspace");
    assert_string_equal(succeeds("search_files", "{'pattern':'secret'}"), "[No matches.]\n");
    succeeds("write_file", "{'path':'near','content':'new'}");
    assert_string_equal(host("test -L near; cat a/f"), "new");
}

static void a_swapped_folder_leads_nowhere(void **state UNUSED)
{
    host("mkdir a; echo in >a/outside; ln -s .. b");
    pid_t swapper = fork();
    if (swapper == 0) {
        alarm(PATIENCE_MS / 1000);
        while (renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE) == 0)
            continue;
        _exit(1);
    }
    int reads = 0, refusals = 0, leaks = 0;
    while (reads < 500 || refusals < 500) {
        struct tool_result result = call("read_file", "{'path':'a/outside'}");
        assert_int_not_equal(result.end, TOOL_ABANDONED);
        leaks += strstr(result.text, SECRET) != NULL;
        reads += result.end == TOOL_SUCCEEDED;
        refusals += result.end == TOOL_FAILED;
    }
    kill(swapper, SIGKILL);
    waitpid(swapper, NULL, 0);
    assert_int_equal(leaks, 0);
}

static void secrets_are_hidden_by_any_name(void **state UNUSED)
{
    host("mkdir -p a/.env b state; echo " SECRET " | tee .env b/.env.local values state/db; "
         "ln -s .env soft; ln .env hard; ln -s ../values b/.env; ln state/db copy; "
         "echo public | tee .env.example a/.env/f");
    tool_context.state_directory = at("work/state");
    const char *hidden[] = {".env", "b/.env.local", "soft", "hard", "values", "state/db", "copy"};
    for (size_t i = 0; i < G_N_ELEMENTS(hidden); i++) {
        assert_contains(read_fails(hidden[i]), "hidden");
        assert_contains(write_fails(hidden[i]), "hidden");
    }
    assert_contains(write_fails("a/.env.new"), "hidden");
    assert_string_equal(succeeds("search_files", "{'pattern':'secret|public'}"),
                        ".env.example:1:public\na/.env/f:1:public\n");
    assert_string_equal(succeeds("list_files", "{}"),
                        ".env.example\na/\nb/\nsoft\na/.env/\na/.env/f\n");
}

static void keys_are_redacted(void **state UNUSED)
{
    host("echo key=" SECRET " >notes");
    struct secrets *secrets = secrets_create(TEXTS_OF("MADE_UP_KEY"));
    tool_context.secrets = secrets;
    assert_string_equal(read_of("notes"), "1\tkey=[redacted MADE_UP_KEY]\n[Lines 1 to 1 of 1.]");
    assert_string_equal(succeeds("search_files", "{'pattern':'key'}"),
                        "notes:1:key=[redacted MADE_UP_KEY]\n");
    secrets_destroy(secrets);
}

static void protected_files_are_read_only(void **state UNUSED)
{
    host("mkdir -p .git a bare; echo old | tee .git/config run.sh; ln -s run.sh soft; "
         "ln run.sh hard; ln .git/config config; ln -s .git git; echo gitdir: ../bare >a/.git");
    tool_context.protected = TEXTS_OF(at("work/run.sh"), at("work/later/tool"), at("work/"));
    const char *fixed[] = {"run.sh",  "soft",   "hard",        "config",      ".git/hooks/x",
                           "git/new", "a/.git", "b/.git/HEAD", "bare/config", "later/tool"};
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        assert_contains(write_fails(fixed[i]), "read-only");
    fails("edit_file", "{'path':'run.sh','old_text':'old','new_text':'new'}");
    assert_string_equal(read_of("run.sh"), "1\told\n[Lines 1 to 1 of 1.]");
    succeeds("write_file", "{'path':'later/other','content':''}");

    sandbox = (struct sandbox){.read_only = true, .write = TEXTS_OF("build"), .off = true};
    assert_contains(write_fails("new"), "read-only");
    succeeds("write_file", "{'path':'build/new','content':''}");
}

static void writes_replace_in_one_step(void **state UNUSED)
{
    host("echo old >run; chmod 751 run; ln run before");
    assert_string_equal(succeeds("write_file", "{'path':'run','content':'né'}"),
                        "Wrote 3 bytes to run.");
    succeeds("write_file", "{'path':'a/b/c','content':'deep'}");
    assert_contains(write_fails("run/x"), "Not a directory");
    assert_string_equal(host("stat -c %a run; cat before run a/b/c; ls -A"),
                        "751\nold\nnédeepa\nbefore\nrun\n");
}

static void edits_keep_every_other_byte(void **state UNUSED)
{
    static const struct {
        const char *before, *arguments, *after;
    } edits[] = {
        {"a\nb\n", "'old_text':'b','new_text':'c\\nd'", "a\nc\nd\n"},
        {"\uFEFFa\r\nb\r\n", "'old_text':'a\\nb','new_text':'x\\ny\\nz'", "\uFEFFx\r\ny\r\nz\r\n"},
        {"a\r\nb\r\n", "'old_text':'\\r\\nb\\n','new_text':'\\n'", "a\r\n"},
        {"a\r\nb\nc\n", "'old_text':'c','new_text':'d'", "a\r\nb\nd\n"},
        {"\xE9 a \xFF\r", "'old_text':'a','new_text':'é'", "\xE9 é \xFF\r"},
        {"aaa a", "'old_text':'a','new_text':'aa','replace_all':true", "aaaaaa aa"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
        assert_true(g_file_set_contents("f", edits[i].before, -1, NULL));
        succeeds("edit_file", arena_printf(arena, "{'path':'f',%s}", edits[i].arguments));
        g_autofree char *after = NULL;
        assert_true(g_file_get_contents("f", &after, NULL, NULL));
        assert_string_equal(after, edits[i].after);
    }
    assert_contains(fails("edit_file", "{'path':'f','old_text':'a','new_text':'b'}"),
                    "replace_all");
    assert_contains(fails("edit_file", "{'path':'f','old_text':'z','new_text':'b'}"), "is not in");
    assert_contains(fails("edit_file", "{'path':'f','old_text':'','new_text':'b'}"), "empty");
    assert_contains(fails("edit_file", "{'path':'f','old_text':' ','new_text':' '}"), "the same");
}

static void lists_and_searches(void **state UNUSED)
{
    host("mkdir -p src/deep .git node_modules/m none; printf 'one\\r\\nTwo\\r\\n' >src/deep/a.py; "
         "echo Two | tee top.c .git/config node_modules/m/i.js; printf 'Two\\0' >src/blob");
    assert_string_equal(succeeds("list_files", "{}"),
                        "node_modules/\nnone/\nsrc/\ntop.c\nsrc/blob\nsrc/deep/\nsrc/deep/a.py\n");
    assert_string_equal(succeeds("list_files", "{'path':'src','depth':1}"),
                        "src/blob\nsrc/deep/\n");
    assert_string_equal(succeeds("list_files", "{'glob':'**/*.c'}"), "top.c\n");
    assert_string_equal(succeeds("list_files", "{'glob':'*.{c,py}'}"), "top.c\nsrc/deep/a.py\n");
    assert_string_equal(succeeds("list_files", "{'glob':'{top,a}.{h,{x,py}}'}"), "src/deep/a.py\n");
    assert_string_equal(succeeds("list_files", "{'glob':'./src/**/*.py'}"), "src/deep/a.py\n");
    assert_string_equal(succeeds("list_files", "{'glob':'*.{c,py'}"), "[No name matches.]");
    assert_string_equal(succeeds("list_files", "{'path':'none'}"), "[The folder is empty.]");
    assert_string_equal(succeeds("search_files", "{'pattern':'^two$','ignore_case':true}"),
                        "src/deep/a.py:2:Two\ntop.c:1:Two\n");
    assert_string_equal(succeeds("search_files", "{'pattern':'x|wo','glob':'*.c'}"),
                        "top.c:1:Two\n");
    assert_string_equal(succeeds("search_files", "{'pattern':'T','path':'node_modules'}"),
                        "node_modules/m/i.js:1:Two\n");
    assert_string_equal(succeeds("search_files", "{'pattern':'ne','path':'src/deep/a.py'}"),
                        "src/deep/a.py:1:one\n");
    assert_contains(fails("search_files", "{'pattern':'f(x'}"), "put \\ before it");
}

static void long_results_say_how_to_go_on(void **state UNUSED)
{
    host("mkdir a z; (cd a; seq 700 | xargs touch); seq 700 >z/lines; "
         "printf '%020000d needle %0900d' 0 0 >z/wide; printf '%060d!' 0 >z/slow");
    const char *list = succeeds("list_files", "{}");
    assert_contains(list, "a/\nz/\n");
    assert_contains(list, "Give a path or a glob");
    assert_contains(succeeds("search_files", "{'pattern':'[0-9]'}"), "there are more matches");
    const char *wide = succeeds("search_files", "{'pattern':'needle'}");
    assert_contains(wide, "0 needle 0");
    assert_in_range(strlen(wide), 0, 500);
    assert_contains(succeeds("search_files", "{'pattern':'(0+)+$','path':'z/slow'}"), "too slow");
}

static void slow_work_polls_the_wait_hook(void **state UNUSED)
{
    host("yes $(printf '%060d!' 0) | head -n 100000 >slow");
    tool_context.wait_hook = wait_hook_until(4);
    assert_int_equal(call("search_files", "{'pattern':'(0+)+$','path':'slow'}").end,
                     TOOL_ABANDONED);
    assert_int_equal(call("write_file", "{'path':'late','content':''}").end, TOOL_ABANDONED);
    host("test ! -e late");
}

static void some_folders_are_no_workspace(void **state UNUSED)
{
    struct error err;
    host("mkdir ../state/w ../home/project; ln -s ../home link");
    assert_int_equal(workspace_check(at("home/project"), at("state"), &err), 0);
    assert_int_equal(workspace_check(at("work"), at("work/state"), &err), 0);
    const char *wide[] = {"/", at(""), at("home"), at("work/link")};
    for (size_t i = 0; i < G_N_ELEMENTS(wide); i++) {
        assert_int_equal(workspace_check(wide[i], at("state"), &err), -1);
        assert_contains(err.text, "holds the home directory");
    }
    assert_int_equal(workspace_check(at("state/w"), at("state"), &err), -1);
    assert_contains(err.text, "state directory");
    tool_context.workspace = at("home");
    assert_contains(read_fails("private"), "holds the home directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schemas_are_json),
        SCRATCH_TEST(reads_ranges),
        SCRATCH_TEST(pages_cover_a_long_file_exactly),
        SCRATCH_TEST(odd_files_are_bounded),
        SCRATCH_TEST(paths_stay_inside),
        SCRATCH_TEST(a_swapped_folder_leads_nowhere),
        SCRATCH_TEST(secrets_are_hidden_by_any_name),
        SCRATCH_TEST(keys_are_redacted),
        SCRATCH_TEST(protected_files_are_read_only),
        SCRATCH_TEST(writes_replace_in_one_step),
        SCRATCH_TEST(edits_keep_every_other_byte),
        SCRATCH_TEST(lists_and_searches),
        SCRATCH_TEST(long_results_say_how_to_go_on),
        SCRATCH_TEST(slow_work_polls_the_wait_hook),
        SCRATCH_TEST(some_folders_are_no_workspace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
