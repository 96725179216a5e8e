/* coding_tools_test.c - the file tools in a real project: ignore files, context, encodings, what an
 * edit shows, and a workspace that is large enough to be watched. They need no bubblewrap. */
#include "tests/unit/tools/scratch.h"

#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/tree_index.h"

static void ignored_files_are_left_out_unless_asked_for(void **state UNUSED)
{
    host("mkdir -p src 'out [1]/deep' .venv node_modules; touch node_modules/m; printf "
         "'node_modules\\nout*/\\n*.log\\n' >.gitignore; "
         "echo '*' >.venv/.gitignore; "
         "echo hit | tee src/a.c src/a.log 'out [1]/b.c' 'out [1]/deep/b.log' .venv/c");
    for (int is_repository = 0; is_repository < 2; is_repository++) {
        assert_string_equal(succeeds("search_files", "{'pattern':'hit'}"), "src/a.c:1:hit\n");
        assert_string_equal(succeeds("search_files", "{'pattern':'hit','path':'src'}"),
                            "src/a.c:1:hit\n");
        assert_string_equal(succeeds("search_files", "{'pattern':'hit','glob':'*.log'}"),
                            "[No matches.]\n");
        assert_string_equal(succeeds("search_files", "{'pattern':'hit','path':'out [1]'}"),
                            "out [1]/b.c:1:hit\nout [1]/deep/b.log:1:hit\n");
        assert_string_equal(succeeds("search_files", "{'pattern':'hit','path':'.venv'}"),
                            ".venv/c:1:hit\n");
        assert_string_equal(succeeds("list_files", "{}"), ".gitignore\nsrc/\nsrc/a.c\n");
        assert_string_equal(succeeds("list_files", "{'path':'out [1]/deep'}"),
                            "out [1]/deep/b.log\n");
        host("git init -q");
    }
    tool_context.workspace = at("work/src");
    assert_string_equal(succeeds("list_files", "{}"), "a.c\n");
}

static void searches_show_context(void **state UNUSED)
{
    host("seq 12 >a; seq 3 4 >b");
    assert_string_equal(
        succeeds("search_files", "{'pattern':'^(3|5|12)$','context':1}"),
        "a-2-2\na:3:3\na-4-4\na:5:5\na-6-6\n--\na-11-11\na:12:12\n--\nb:1:3\nb-2-4\n");
    assert_string_equal(succeeds("search_files", "{'pattern':'(?<=1)1'}"), "a:11:11\n");
}

static void a_search_tells_nothing_of_a_masked_credential(void **state UNUSED)
{
    host("echo registry=https://me:" SECRET "@example.com/ >.npmrc");
    const char *expected = ".npmrc:1:registry=https://example.com/\n";
    assert_string_equal(succeeds("search_files", "{'pattern':'//example|me:made'}"), expected);
    assert_string_equal(succeeds("search_files", "{'pattern':'//example|me:wrong'}"), expected);
    assert_string_equal(succeeds("search_files", "{'pattern':'made'}"), "[No matches.]\n");
}

static void wide_encodings_are_read_and_named(void **state UNUSED)
{
    const char *encodings[] = {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32"};
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        host(arena_printf(
            arena, "(yes 'ok😀' | head -9000; printf 'disk é\\r\\n') | iconv -f UTF-8 -t %s >log",
            encodings[i]));
        assert_contains(
            succeeds("read_file", "{'path':'log','offset':9000}"),
            "9000\tok😀\n9001\tdisk é\n[Lines 9000 to 9001 of 9001. The file is in UTF-");
        assert_string_equal(succeeds("search_files", "{'pattern':'disk|\uFFFD','path':'log'}"),
                            "log:9001:disk é\n");
        assert_contains(fails("edit_file", "{'path':'log','old_text':'a','new_text':''}"),
                        "is in UTF-");
    }
    host("echo disk | iconv -t UTF-16 >log; echo _authToken=" SECRET
         " | iconv -t UTF-16 >.npmrc; printf 'a\\0' >blob");
    assert_string_equal(succeeds("search_files", "{'pattern':'disk|secret'}"), "log:1:disk\n");
    assert_contains(fails("read_file", "{'path':'.npmrc'}"), "hidden");
    assert_contains(fails("search_files", "{'pattern':'a','path':'blob'}"), "binary");
}

static void edits_show_the_lines_that_matter(void **state UNUSED)
{
    host("(seq 5; printf 'def add(a, b):\\n    return a - b\\n'; seq 5) >f");
    assert_contains(
        fails("edit_file", "{'path':'f','old_text':'def add(a,b):\\n  return a-b','new_text':''}"),
        "The nearest lines are:\n5\t5\n6\tdef add(a, b):\n7\t    return a - b\n8\t1");
    assert_contains(fails("edit_file", "{'path':'f','old_text':'4','new_text':''}"),
                    "at lines 4, 11.");
    assert_string_equal(succeeds("edit_file", "{'path':'f','old_text':'a - b','new_text':'a + b'}"),
                        "Replaced 1 occurrence in f.\n4\t4\n5\t5\n6\tdef add(a, b):\n7\t    return "
                        "a + b\n8\t1\n9\t2\n10\t3");
    host("(echo x; seq 9; echo x) >f");
    assert_string_equal(
        succeeds("edit_file", "{'path':'f','old_text':'x','new_text':'y\\nz','replace_all':true}"),
        "Replaced 2 occurrences in "
        "f.\n1\ty\n2\tz\n3\t1\n4\t2\n5\t3\n--\n9\t7\n10\t8\n11\t9\n12\ty\n13\tz");
}

static enum walk_action note_path(void *found, const struct walk_entry *entry)
{
    if (g_str_equal(entry->name, ".env"))
        g_hash_table_add(found, arena_text(arena, entry->path));
    return WALK_ENTER;
}

static void note_nothing(void *found UNUSED, const char *path UNUSED)
{
}

static const char *secrets_found(bool (*walk_tree)(struct walk *, const char *))
{
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    struct time_limit time_limit = {.deadline_ms = tool_context.deadline_ms};
    assert_true(walk_tree(&(struct walk){note_path, note_nothing, found, &time_limit}, at("work")));
    return arena_adopt(arena, g_strjoinv(" ", (char **)paths_sorted(found, arena).items));
}

static void a_watched_workspace_keeps_up_with_every_change(void **state UNUSED)
{
    host("mkdir bulk; cd bulk; seq " G_STRINGIFY(
        TREE_INDEX_ENTRIES_MIN) " | xargs touch; echo " SECRET " >../values");
    succeeds("read_file", "{'path':'values'}");
    host("mkdir -p new/deep; ln -s ../../values new/deep/.env");
    assert_contains(fails("read_file", "{'path':'values'}"), "hidden");
    host("rm -r new");
    succeeds("read_file", "{'path':'values'}");

    static const char *const places[] = {"a", "b", "a/a", "a/b", "b/a", "a/b/a", "../away"};
    static const char *const changes[] = {"mkdir -p $1", "mkdir -p $1; touch $1/.env",
                                          "mv $1 $2",    "mv $1 $2",
                                          "cp -r $1 $2", "rm -r $1",
                                          "rm $1/.env"};
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 40; round++) {
        g_autoptr(GString) script = g_string_new("set +e; ");
        for (int i = 0; i < 3; i++) {
            const char *from = places[g_rand_int_range(random, 0, G_N_ELEMENTS(places))];
            const char *to = places[g_rand_int_range(random, 0, G_N_ELEMENTS(places))];
            g_string_append_printf(script, "set %s %s; %s; ", from, to,
                                   changes[g_rand_int_range(random, 0, G_N_ELEMENTS(changes))]);
        }
        host(g_string_append(script, "true")->str);
        assert_string_equal(secrets_found(tree_index_walk), secrets_found(walk_path));
    }
    host("cd ..; mv work old; cp -r old work; mkdir work/z; touch work/z/.env");
    assert_string_equal(secrets_found(tree_index_walk), secrets_found(walk_path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(ignored_files_are_left_out_unless_asked_for),
        SCRATCH_TEST(searches_show_context),
        SCRATCH_TEST(a_search_tells_nothing_of_a_masked_credential),
        SCRATCH_TEST(wide_encodings_are_read_and_named),
        SCRATCH_TEST(edits_show_the_lines_that_matter),
        SCRATCH_TEST(a_watched_workspace_keeps_up_with_every_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
