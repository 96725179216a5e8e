#include "common/pipeline/command_rules.h"

#include <string.h>

bool command_rule_parse(const char *entry, struct command_rule *rule, struct arena *arena)
{
    const char *open = strchr(entry, '(');
    if (!open || !g_str_has_suffix(open, ")"))
        return false;
    const char *pattern = arena_bytes(arena, open + 1, strlen(open + 1) - 1);
    /* The last star is no word of the command: `printf *` as a command could be `printf -v`. */
    bool takes_any = g_str_has_suffix(pattern, " *");
    struct shell_line line = shell_line_parse(
        takes_any ? arena_bytes(arena, pattern, strlen(pattern) - 2) : pattern, arena);
    if (!line.is_understood || line.count != 1)
        return false;
    struct shell_command given = line.items[0];
    struct shell_word *words = arena_new(arena, struct shell_word, given.count + 1);
    memcpy(words, given.items, given.count * sizeof *words);
    words[given.count] = (struct shell_word){"*", .expands = true};
    *rule = (struct command_rule){arena_bytes(arena, entry, (size_t)(open - entry)),
                                  pattern,
                                  {words, given.count + takes_any}};
    return true;
}

struct command_rules command_rules_for(struct texts entries, const char *tool, struct arena *arena)
{
    struct command_rule *rules = arena_new(arena, struct command_rule, entries.count);
    size_t count = 0;
    EACH (entry, entries)
        count += command_rule_parse(*entry, &rules[count], arena) &&
                 (g_str_equal(rules[count].tool, "shell") || g_str_equal(rules[count].tool, tool));
    return (struct command_rules){rules, count};
}

static bool is_any_arguments(struct shell_command pattern, size_t index)
{
    const struct shell_word *word = &pattern.items[index];
    return index == pattern.count - 1 && word->expands && g_str_equal(word->text, "*");
}

static bool text_matches(const struct shell_word *pattern, const char *text)
{
    return pattern->expands ? g_pattern_match_simple(pattern->text, text)
                            : g_str_equal(pattern->text, text);
}

static bool matches(struct shell_command pattern, struct shell_command command)
{
    for (size_t i = 0; i < pattern.count; i++) {
        if (is_any_arguments(pattern, i))
            return true;
        if (i == command.count || command.items[i].expands ||
            !text_matches(&pattern.items[i], command.items[i].text))
            return false;
    }
    return pattern.count == command.count;
}

bool command_rules_cover(struct command_rules rules, struct shell_line line)
{
    EACH (command, line) {
        bool is_covered = false;
        EACH (rule, rules)
            is_covered |= matches(rule->words, *command);
        if (!is_covered)
            return false;
    }
    return line.is_understood;
}

static const char *program_name(const struct shell_word *word)
{
    const char *slash = strrchr(word->text, '/');
    return slash ? slash + 1 : word->text;
}

static struct shell_command from_word(struct shell_command command, size_t index)
{
    return (struct shell_command){command.items + index, command.count - index};
}

static struct shell_command without_assignments(struct shell_command command)
{
    while (command.items[0].assigns)
        command = from_word(command, 1);
    return command;
}

/* Whether the pattern's words all occur, in order: `git -C . push` for `git push *`. */
static bool occurs_among(struct shell_command pattern, struct shell_command words)
{
    size_t found = 0;
    EACH (word, words) {
        if (found == pattern.count || word->expands)
            return true;
        found += text_matches(&pattern.items[found], word->text) ||
                 text_matches(&pattern.items[found], program_name(word));
    }
    return found == pattern.count || is_any_arguments(pattern, found);
}

static enum rule_hit hit(struct shell_command pattern, struct shell_command command)
{
    /* The first run text as commands, and the second run the command in their arguments. */
    static const char *const interpreters[] = {"sh",     "bash", "dash", "zsh",   "ksh",  "eval",
                                               "source", ".",    "trap", "alias", "hash", NULL};
    static const char *const wrappers[] = {
        "builtin", "command", "doas",   "env",  "exec", "find",    "flock", "nice",
        "nohup",   "setsid",  "stdbuf", "sudo", "time", "timeout", "xargs", NULL};
    const char *program = program_name(&command.items[0]);
    if (g_str_equal(program, program_name(&pattern.items[0]))) {
        if (matches(from_word(pattern, 1), from_word(command, 1)))
            return RULE_HIT;
        if (occurs_among(from_word(pattern, 1), from_word(command, 1)))
            return RULE_MAY_HIT;
    }
    bool is_wrapper = g_strv_contains(wrappers, program);
    for (size_t i = 0; i < (is_wrapper ? command.count : 1); i++)
        if (g_strv_contains(interpreters, program_name(&command.items[i])) &&
            (i == 0 || !g_str_equal(command.items[i].text, ".")))
            return RULE_MAY_HIT;
    return is_wrapper && occurs_among(pattern, command) ? RULE_MAY_HIT : RULE_MISSED;
}

enum rule_hit command_rules_hit(struct command_rules rules, struct shell_line line)
{
    enum rule_hit worst = rules.count && !line.is_understood ? RULE_MAY_HIT : RULE_MISSED;
    EACH (command, line) {
        EACH (rule, rules) {
            enum rule_hit this =
                hit(without_assignments(rule->words), without_assignments(*command));
            worst = MAX(worst, this);
        }
    }
    return worst;
}
