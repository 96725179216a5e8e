#include "actors/cli/setup.h"

#include <stdlib.h>
#include <unistd.h>

#include "actors/runtime/uplink.h"
#include "actors/tools/sandbox/confine.h"
#include "common/clock.h"
#include "common/home.h"
#include "common/pipeline.h"
#include "common/pipeline_file/pipeline_file.h"

const struct pipeline *setup_pipeline(const char *path, enum purpose purpose,
                                      const struct options *options, struct arena *arena,
                                      struct error *err)
{
    const struct pipeline *pipeline =
        pipeline_file_load(path,
                           &(struct pipeline_options){options->model, environ, clock_wall_ms(),
                                                      purpose & FOR_FLEET || uplink_is_to_fleet(),
                                                      purpose & FOR_CONVERSATION, options->agent},
                           arena, err);
    if (pipeline && (pipeline_check(pipeline, err) < 0 ||
                     (options->budget_nanousd.known && pipeline_check_prices(pipeline, err) < 0))) {
        error_set(err, "%s: %s", path, err->text);
        return NULL;
    }
    return pipeline;
}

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

/* True if the workspace is the bound on what it can reach. */
static bool agent_uses_workspace(const struct agent *agent)
{
    EACH (tool, agent->tools)
        if (tool->kind == TOOL_BUILTIN || is_confined(tool->command))
            return true;
    return is_confined(agent->command);
}

int setup_submission(enum purpose purpose, const struct options *options, struct msg_submit *submit,
                     struct arena *arena, struct error *err)
{
    *submit = (struct msg_submit){
        .pipeline = setup_pipeline(options->operands.items[0], purpose, options, arena, err),
        .rerun = options->rerun};
    if (!submit->pipeline)
        return -1;
    if (options->budget_nanousd.known)
        submit->ceilings = COPY(arena, ceilings, &(struct ceilings){options->budget_nanousd});
    /* The keys and the files are the workers'. */
    if (uplink_is_to_fleet()) {
        submit->workspace = options->workspace ? options->workspace : ".";
        return g_utf8_validate(submit->workspace, -1, NULL)
                   ? 0
                   : error_set(err, "--workspace is not UTF-8");
    }
    if (variables_check(submit->pipeline, err) < 0)
        return error_set(err, "%s: %s", options->operands.items[0], err->text);
    submit->workspace = find_workspace(options->workspace ? options->workspace : ".", arena, err);
    if (!submit->workspace)
        return -1;
    g_autofree char *state_directory = home_path();
    EACH (agent, submit->pipeline->agents)
        if (agent_uses_workspace(agent))
            return workspace_check(submit->workspace, state_directory, err);
    return 0;
}
