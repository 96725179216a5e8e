#include "actors/loader/allow_deny.h"

#include <string.h>

#include "actors/loader/nearest.h"
#include "actors/loader/tool_definitions.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/command_rules.h"

/* An MCP server's tools are unknown until it runs, so a glob is accepted if it could match SERVER__
 * followed by anything. */
static bool may_match_tool_of(const char *glob, const char *server)
{
    g_autofree char *prefix = g_strconcat(server, SERVER_SEPARATOR, NULL);
    for (const char *at = prefix; *at && *glob != '*'; at++, glob++)
        if (*glob != '?' && *glob != *at)
            return false;
    return *glob;
}

static bool may_match(const char *glob, struct tool_list tools)
{
    g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(glob);
    EACH (tool, tools)
        if (tool->kind == TOOL_MCP ? may_match_tool_of(glob, tool->name)
                                   : g_pattern_spec_match_string(pattern, tool->name))
            return true;
    return strcmp(glob, "*") == 0;
}

static const char *spelled_out(struct loader *loader, const char *name, struct tool_list tools)
{
    EACH (tool, tools)
        if (tool->kind == TOOL_MCP && strcmp(tool->name, name) == 0)
            return arena_printf(loader->source.arena, "%s" SERVER_SEPARATOR "*", name);
    return name;
}

static int fail_unmatched(struct loader *loader, const struct node *list, const struct node *item,
                          struct tool_list tools)
{
    struct nearest nearest = {.word = item->text};
    EACH (tool, tools)
        nearest_offer(&nearest, tool->name);
    bool is_unlisted = !tools.count || g_tree_lookup(loader->tools, item->text);
    return loader_fail(loader, item, "%s in %s matches none of this agent's tools; %s",
                       loader_quote(loader, item->text), list->key,
                       is_unlisted ? "add it to the agent's tools, or remove it"
                                   : nearest_advice(&nearest, loader->source.arena));
}

static int check_command_rule(struct loader *loader, const struct node *list,
                              const struct node *item, struct tool_list tools)
{
    struct command_rule rule;
    const char *quoted = loader_quote(loader, item->text);
    if (!command_rule_parse(item->text, &rule, loader->source.arena))
        return loader_fail(loader, item,
                           "%s in %s must hold one plain command that starts with a program's "
                           "name, as \"shell(pytest *)\" does; give each command its own entry",
                           quoted, list->key);
    if (!tool_name_has_trait(rule.tool, TOOL_TAKES_COMMAND))
        return loader_fail(loader, item, "%s in %s: only shell and run_background take a command",
                           quoted, list->key);
    EACH (tool, tools)
        if (tool_has_trait(tool, TOOL_TAKES_COMMAND) &&
            command_rules_for((struct texts){&item->text, 1}, tool->name, loader->source.arena)
                .count)
            return 0;
    return loader_fail(loader, item,
                       "%s in %s needs the built-in tool %s; add it to the tools of a model agent",
                       quoted, list->key, rule.tool);
}

static bool is_command_rule(const char *entry)
{
    return strchr(entry, '(');
}

static int read_entries(struct loader *loader, const struct node *node, struct tool_list tools,
                        struct texts *globs)
{
    if (!node)
        return 0;
    if (expect_scalars(loader, node, "[shell, \"files__read_*\"]") < 0)
        return -1;
    const char **items = loader_new(loader, const char *, node->children.count);
    *globs = (struct texts){items, 0};
    EACH (item, node->children) {
        items[globs->count++] = item->text;
        if (is_command_rule(item->text)) {
            if (check_command_rule(loader, node, item, tools) < 0)
                return -1;
            continue;
        }
        if (check_name(loader, item, "tool", item->text) < 0)
            return -1;
        if (item->text[strspn(item->text, TOOL_NAME_CHARACTERS "*?")])
            return loader_fail(loader, item,
                               "%s in %s can match no tool; use ASCII letters, digits, _ and -, "
                               "with * and ? as wildcards",
                               loader_quote(loader, item->text), node->key);
    }
    return 0;
}

int allow_deny_read_unchecked(struct loader *loader, const struct node *node, struct texts *globs)
{
    return read_entries(loader, node, (struct tool_list){0}, globs);
}

int allow_deny_read(struct loader *loader, const struct node *node, struct tool_list tools,
                    struct texts *globs)
{
    if (read_entries(loader, node, tools, globs) < 0)
        return -1;
    const char **items = (const char **)globs->items;
    for (size_t i = 0; i < globs->count; i++) {
        items[i] = spelled_out(loader, items[i], tools);
        if (!is_command_rule(items[i]) && !may_match(items[i], tools))
            return fail_unmatched(loader, node, &node->children.items[i], tools);
    }
    return 0;
}
