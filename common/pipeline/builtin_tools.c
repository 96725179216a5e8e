#include "common/pipeline/builtin_tools.h"

const struct builtin_tool builtin_tools[] = {
    {"read_file", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_TAKES_PATH},
    {"list_files", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_TAKES_PATH},
    {"search_files", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_TAKES_PATH},
    {"write_file", TOOL_WRITES | TOOL_TAKES_PATH},
    {"edit_file", TOOL_WRITES | TOOL_TAKES_PATH},
    {"shell", TOOL_WRITES | TOOL_TAKES_COMMAND},
    {"git_commit", 0},
    /* A job is started by the commit that holds the call's result, and by nothing earlier. */
    {"run_background", TOOL_WRITES | TOOL_TAKES_COMMAND | TOOL_REPEATABLE | TOOL_WAKES_AGENT},
    {"check_background", TOOL_HARMLESS | TOOL_REPEATABLE},
    {"cancel_background", TOOL_HARMLESS | TOOL_REPEATABLE},
    {"schedule_wakeup", TOOL_HARMLESS | TOOL_REPEATABLE | TOOL_WAKES_AGENT},
    {0},
};

const struct builtin_tool *builtin_tool_find(const char *name)
{
    for (const struct builtin_tool *tool = builtin_tools; tool->name; tool++)
        if (g_str_equal(tool->name, name))
            return tool;
    return NULL;
}

bool tool_name_has_trait(const char *name, enum tool_trait trait)
{
    const struct builtin_tool *tool = builtin_tool_find(name);
    return tool && (tool->traits & trait);
}

bool tool_has_trait(const struct tool *tool, enum tool_trait trait)
{
    return tool->kind == TOOL_BUILTIN && tool_name_has_trait(tool->name, trait);
}
