/* Signatures and categories, with the input as a shell command, a path and a call's arguments.
 * Noise changes neither, and a signature loses nothing of the arguments. */
#include "actors/kinds/agent/guard/shell_category.h"
#include "actors/kinds/agent/guard/signature.h"
#include "common/base/json.h"
#include "tests/fuzz/fuzz.h"

/* "rg;" becomes "grep ; ". */
#define GROWTH_MAX 3

static void check_command(const char *command, struct arena *arena)
{
    g_autofree char *category = shell_category(command);
    REQUIRE(is_text(category) && strlen(category) <= GROWTH_MAX * strlen(command));
    if (strstr(command, "<<")) {
        REQUIRE(g_str_equal(category, command));
        return;
    }
    g_autofree char *noisy = shell_category(arena_printf(arena, " \t%s", command));
    REQUIRE(g_str_equal(category, noisy));
    /* After an open quote or a backslash, what is added would be part of a word. */
    if (strpbrk(command, "'\"\\"))
        return;
    g_autofree char *with_fallback = shell_category(arena_printf(arena, "%s ; x || true", command));
    g_autofree char *without = shell_category(arena_printf(arena, "%s ; x", command));
    REQUIRE(g_str_equal(with_fallback, without));
}

static void check_path(const char *path)
{
    g_autofree char *once = path_category(path);
    g_autofree char *twice = path_category(once);
    REQUIRE(is_text(once) && *once && g_str_equal(once, twice));
}

static void check_arguments(const char *tool, const char *text)
{
    g_autofree char *signature = action_signature(tool, text);
    g_autofree char *category = action_category(tool, text);
    REQUIRE(is_text(signature) && g_str_has_prefix(signature, tool));
    REQUIRE(is_text(category) && g_str_has_prefix(category, tool));
    const char *signed_text = signature + strlen(tool) + 1;
    json_auto_t *arguments = json_read(text, JSON_DECODE_ANY, NULL);
    if (!arguments) {
        REQUIRE(g_str_equal(signed_text, text));
        return;
    }
    json_auto_t *signed_arguments = json_read(signed_text, JSON_DECODE_ANY, NULL);
    REQUIRE(json_equal(arguments, signed_arguments));

    g_autofree char *respelled = json_write(arguments, JSON_SORT_KEYS);
    g_autofree char *respelled_signature = action_signature(tool, respelled);
    g_autofree char *respelled_category = action_category(tool, respelled);
    REQUIRE(g_str_equal(signature, respelled_signature));
    REQUIRE(g_str_equal(category, respelled_category));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    static const char *const tools[] = {"shell", "read_file", "search_files", "other"};
    const char *text = fuzz_text(input, arena);
    check_command(text, arena);
    check_path(text);
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++)
        check_arguments(tools[i], text);
}
