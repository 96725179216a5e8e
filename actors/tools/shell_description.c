#include "actors/tools/shell_description.h"

#include "common/pipeline/command_rules.h"
#include "common/pipeline/gate.h"

static enum gate gate_of_tool(const struct agent *agent, const char *name)
{
    return gate_of(agent, &(struct action){.tool = name, .source = name});
}

static void add_paths(GString *text, const char *label, struct texts paths)
{
    EACH (path, paths)
        g_string_append_printf(text, "%s%s", path == paths.items ? label : ", ", *path);
    g_string_append(text, paths.count ? "." : "");
}

static void add_sandbox(GString *text, const struct agent *agent, bool is_shell)
{
    const struct sandbox *sandbox = agent->sandbox ? agent->sandbox : &(struct sandbox){0};
    if (sandbox->off) {
        g_string_append(text,
                        "\nThere is no sandbox: commands act on the user's machine, as the user.");
        return;
    }
    g_string_append_printf(
        text,
        "\nIt runs in a sandbox, whose limits no retry or sudo will lift:"
        "\n- The workspace is %s. The system and the user's toolchain are read-only, and other "
        "files are hidden, as are .env files and credentials.",
        sandbox->read_only ? "read-only" : "writable");
    add_paths(text, " You can also read ", sandbox->read);
    add_paths(text, " You can also write to ", sandbox->write);
    g_string_append(text, is_shell ? "\n- /tmp is writable, and lasts until your turn ends."
                                   : "\n- /tmp is writable, and is this command's alone.");
    g_string_append(text, sandbox->network
                              ? "\n- The network is available."
                              : "\n- There is no network, so nothing can be downloaded.");
    g_string_append(text, "\n- .git is read-only: git status, diff and log work, but add, commit, "
                          "checkout and stash do not.");
    if (gate_of_tool(agent, "git_commit") != GATE_DENY)
        g_string_append(text, " Commit with the git_commit tool.");
}

static void add_patterns(GString *text, const char *label, struct command_rules rules)
{
    EACH (rule, rules)
        g_string_append_printf(text, "%s`%s`", rule == rules.items ? label : ", ", rule->pattern);
    g_string_append(text, rules.count ? "." : "");
}

static void add_rules(GString *text, const struct agent *agent, const char *tool,
                      struct arena *arena)
{
    struct command_rules allowed = command_rules_for(agent->allow, tool, arena);
    struct command_rules denied = command_rules_for(agent->deny, tool, arena);
    if (gate_of_tool(agent, tool) == GATE_ALLOW)
        allowed.count = 0;
    add_patterns(text,
                 "\nOther commands wait for a person's approval, but these run at once: ", allowed);
    add_patterns(text, "\nThese commands are forbidden: ", denied);
    if (allowed.count || denied.count)
        g_string_append(text, " You may join commands with && ; or |. A line with $, backticks, a "
                              "loop or a redirection (even 2>&1) always waits for approval.");
}

const char *shell_description(const struct agent *agent, const struct tool_offer *offer,
                              struct arena *arena)
{
    GString *text = g_string_new(offer->description);
    add_sandbox(text, agent, g_str_equal(offer->name, "shell"));
    add_rules(text, agent, offer->name, arena);
    return arena_adopt(arena, g_string_free(text, FALSE));
}
