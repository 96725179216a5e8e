#include "actors/client/workspace.h"

#include <stdlib.h>

#include "actors/connection/uplink.h"
#include "actors/isolation/mirror.h"
#include "actors/tools/sandbox/workspace_check.h"
#include "common/pipeline/pipeline.h"

static const char *find_workspace(const char *path, struct arena *arena, struct error *err)
{
    const char *real = arena_adopt(arena, realpath(path, NULL));
    if (!real)
        error_set_errno(err, "the workspace %s", path);
    else if (!g_file_test(real, G_FILE_TEST_IS_DIR))
        error_set(err, "the workspace %s is not a directory", path);
    else if (!g_utf8_validate(real, -1, NULL))
        error_set(err, "the path of the workspace %s is not UTF-8; rename it", real);
    else
        return real;
    return NULL;
}

static bool is_confined(const struct command *command)
{
    return command && command->sandbox && !command->sandbox->off;
}

/* True if the agent's access to files is limited to the workspace. */
static bool agent_uses_workspace(const struct agent *agent)
{
    EACH (tool, agent->tools)
        if (tool->kind == TOOL_BUILTIN || is_confined(tool->command))
            return true;
    return is_confined(agent->command);
}

const char *workspace_choose(const struct pipeline *pipeline, const char *path, struct arena *arena,
                             struct error *err)
{
    path = path ? path : ".";
    /* On a fleet the workspace is on the workers' hosts, so it cannot be checked here. */
    if (uplink_is_to_fleet()) {
        if (g_utf8_validate(path, -1, NULL))
            return arena_text(arena, path);
        error_set(err, "--workspace is not UTF-8");
        return NULL;
    }
    const char *workspace = find_workspace(path, arena, err);
    g_autofree char *state_directory = home_path();
    if (workspace && pipeline_has_isolated(pipeline) &&
        (workspace_check(workspace, state_directory, err) < 0 || mirror_check(workspace, err) < 0))
        return NULL;
    EACH (agent, pipeline->agents)
        if (workspace && agent_uses_workspace(agent))
            return workspace_check(workspace, state_directory, err) < 0 ? NULL : workspace;
    return workspace;
}
