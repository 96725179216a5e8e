/* signature_test.c - which actions count as the same. */
#include <jansson.h>
#include <stdbool.h>

#include "actors/kinds/agent/guard/signature.h"
#include "common/base/error.h"
#include "tests/unit/unit.h"

struct pair {
    const char *one, *other;
    bool is_same;
    const char *tool;
};

static void compare(char *(*name)(const char *, const char *), const struct pair *pair)
{
    g_autofree char *one = name(pair->tool, pair->one);
    g_autofree char *other = name(pair->tool, pair->other);
    if ((strcmp(one, other) == 0) != pair->is_same)
        fail_msg("%s and %s gave %s and %s", pair->one, pair->other, one, other);
}

static void a_signature_ignores_only_order_and_spacing(UNUSED void **state)
{
    static const struct pair pairs[] = {
        {"{\"a\": 1, \"b\": {\"d\": \"é\", \"c\": 2}}",
         "{\"b\":{\"c\":2,\"d\":\"\\u00e9\"},\n\"a\":1}", true, "t"},
        {"[1, 2]", "[2, 1]", false, "t"},
        {"{\"a\": \"x y\"}", "{\"a\": \"x  y\"}", false, "t"},
        {"{\"a\": ", "{\"b\": ", false, "t"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        compare(action_signature, &pairs[i]);
    g_autofree char *cut_off = action_signature("t", "{ \"a");
    assert_string_equal(cut_off, "t { \"a");
}

static void a_commands_category_ignores_its_noise(UNUSED void **state)
{
    static const struct pair pairs[] = {
        {"grep -rn \"foo\" lib/", "rg -i 'foo' lib || echo none", true},
        {"grep -r foo . 2>/dev/null | head -20", "git grep -A 3 foo", true},
        {"/bin/egrep --color=never foo ./a 2> /dev/null", "ag -C2 foo a|tail -n 5", true},
        {"make 2>&1 || cat log | wc; ls", "make -s &>/dev/null && ls -la\n", true},
        {"cd app && make", "cd app && ls", false},
        {"make || true; ls", "make || true; pwd", false},
        {"grep foo lib", "grep bar lib", false},
        {"grep foo lib", "grep foo src", false},
        {"grep 'a || b' f", "grep 'a || c' f", false},
        {"grep -e '-x' f", "grep -e '-y' f", false},
        {"grep -r --include=*.c foo", "grep -r --include=*.h foo", false},
        {"cat f | grep a", "cat f | grep b", false},
        {"echo a > f", "echo a > g", false},
        {"sed -n 1,50p f", "sed -n 51,100p f", false},
        {"head -100 f | tail -50", "head -150 f | tail -50", false},
        {"cat f | head -100 | tail -50", "cat f | head -150 | tail -50", false},
        {"cat f | tail -n +50", "cat f | tail -n +100", false},
        {"git log --skip=10", "git log --skip=20", false},
        {"cat > f <<E\nx = 'a'\nE", "cat > f <<E\nx = a\nE", false},
        {"echo 'open", "echo 'unclosed\\", false},
        {"", " ;| &", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        json_auto_t *one = json_pack("{ss}", "command", pairs[i].one);
        json_auto_t *other = json_pack("{ss}", "command", pairs[i].other);
        g_autofree char *one_text = json_dumps(one, 0);
        g_autofree char *other_text = json_dumps(other, 0);
        compare(action_category, &(struct pair){one_text, other_text, pairs[i].is_same, "shell"});
    }
}

static void a_file_tools_category_ignores_its_noise(UNUSED void **state)
{
    static const struct pair pairs[] = {
        {"{\"path\": \"./lib/\"}", "{\"path\": \"lib\"}", true, "list_files"},
        {"{\"path\": null}", "{\"path\": \"./\"}", true, "list_files"},
        {"{\"pattern\": \"a\", \"ignore_case\": true, \"limit\": 5}",
         "{\"pattern\": \"a\", \"path\": \".\"}", true, "search_files"},
        {"{\"pattern\": \"a\"}", "{\"pattern\": \"b\"}", false, "search_files"},
        {"{\"path\": \"f\", \"offset\": 1}", "{\"path\": \"f\", \"offset\": 9}", false,
         "read_file"},
        {"{\"path\": \"f\", \"new\": \"a/\"}", "{\"path\": \"f\", \"new\": \"a\"}", false,
         "edit_file"},
        {"{\"command\": \"ls -l\"}", "{\"command\": \"ls\"}", false, "mine"},
        {"{\"command\": 1}", "[]", false, "shell"},
        {"not JSON", "null", false, "search_files"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        compare(action_category, &pairs[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signature_ignores_only_order_and_spacing),
        cmocka_unit_test(a_commands_category_ignores_its_noise),
        cmocka_unit_test(a_file_tools_category_ignores_its_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
