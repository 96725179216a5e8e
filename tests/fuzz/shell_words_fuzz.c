/* The parser behind command rules. Quoting its words again gives the same commands, and no
 * line that is understood can take in a command that follows it. */
#include "common/pipeline/command_rules.h"
#include "tests/fuzz/fuzz.h"

static void check_requoted(struct shell_command command, struct arena *arena)
{
    g_autoptr(GString) text = g_string_new("program");
    EACH (word, command)
        g_string_append_printf(text, " %s", (char *)arena_adopt(arena, g_shell_quote(word->text)));
    struct shell_line line = shell_line_parse(text->str, arena);
    REQUIRE(line.is_understood && line.count == 1 && line.items[0].count == command.count + 1);
    for (size_t i = 0; i < command.count; i++)
        REQUIRE(g_str_equal(line.items[0].items[i + 1].text, command.items[i].text));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    const char *text = fuzz_text(input, arena);
    struct shell_line line = shell_line_parse(text, arena);
    EACH (command, line) {
        REQUIRE(command->count > 0 && !command->items[command->count - 1].assigns);
        check_requoted(*command, arena);
    }
    struct shell_line longer = shell_line_parse(arena_printf(arena, "%s\nbad", text), arena);
    struct command_rules denied =
        command_rules_for((struct texts){(const char *[]){"shell(bad)"}, 1}, "shell", arena);
    REQUIRE(command_rules_hit(denied, longer) != RULE_MISSED);
    REQUIRE(!line.is_understood || (longer.is_understood && longer.count == line.count + 1));

    const char *entry = arena_printf(arena, "shell(%s)", text);
    struct command_rules own = command_rules_for((struct texts){&entry, 1}, "shell", arena);
    REQUIRE(!command_rules_cover(own, line) || command_rules_hit(own, line) == RULE_HIT);
}
