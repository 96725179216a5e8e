/* command_rules.h - entries of `allow` and `deny` that name commands, as shell(pytest *) does.
 * docs/coding.md has their meaning. No I/O. */
#ifndef COMMON_PIPELINE_COMMAND_RULES_H
#define COMMON_PIPELINE_COMMAND_RULES_H
#include "common/pipeline/shell_words.h"
#include "common/protocol/shape.h"

struct command_rule {
    const char *tool, *pattern;
    struct shell_command words;
};

struct command_rules {
    const struct command_rule *items;
    size_t count;
};

/* False unless the entry is TOOL(PATTERN), with one simple command as the pattern. */
bool command_rule_parse(const char *entry, struct command_rule *rule, struct arena *arena);

/* Those of the entries that govern this tool. A rule for shell governs every tool that takes a
 * command, so that run_background is no way around it. */
struct command_rules command_rules_for(struct texts entries, const char *tool, struct arena *arena);

/* Whether the whole line is understood, and each of its commands matches a rule. */
bool command_rules_cover(struct command_rules rules, struct shell_line line);

enum rule_hit { RULE_MISSED, RULE_MAY_HIT, RULE_HIT };

/* For `deny`: whether any command of the line matches a rule, or could turn out to. */
enum rule_hit command_rules_hit(struct command_rules rules, struct shell_line line);
#endif
