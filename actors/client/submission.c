#include "actors/client/submission.h"

#include <unistd.h>

#include "actors/client/workspace.h"
#include "actors/connection/uplink.h"
#include "actors/loader/pipeline_file.h"
#include "common/base/clock.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/variables.h"

const struct pipeline *submission_load_pipeline(const struct submission_options *options,
                                                struct arena *arena, struct error *err)
{
    const struct pipeline *pipeline = pipeline_file_load(
        options->file,
        &(struct pipeline_options){options->model, environ, clock_wall_ms(),
                                   options->purpose & FOR_FLEET || uplink_is_to_fleet(),
                                   options->purpose & FOR_CONVERSATION, options->agent,
                                   options->text, options->is_from_network},
        arena, err);
    if (pipeline && (pipeline_check(pipeline, err) < 0 ||
                     (options->budget_nanousd.known && pipeline_check_prices(pipeline, err) < 0))) {
        error_set(err, "%s: %s", options->file, err->text);
        return NULL;
    }
    return pipeline && options->isolated ? pipeline_isolate(pipeline, arena) : pipeline;
}

int submission_check_variables(const struct pipeline *pipeline, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct variables here = variables_here(arena);
    const char *name = variables_missing(&here, pipeline, NEED_TO_RUN, err);
    return name ? error_set(err, "%s; export %s=...", err->text, name) : 0;
}

int submission_prepare(const struct submission_options *options, struct msg_submit *submit,
                       struct arena *arena, struct error *err)
{
    *submit = (struct msg_submit){.pipeline = submission_load_pipeline(options, arena, err),
                                  .rerun = options->rerun};
    if (!submit->pipeline)
        return -1;
    if (options->budget_nanousd.known)
        submit->ceilings = COPY(arena, ceilings, &(struct ceilings){options->budget_nanousd});
    /* On a fleet, the keys are on the workers and need not be set here. */
    if (!uplink_is_to_fleet() && submission_check_variables(submit->pipeline, err) < 0)
        return error_set(err, "%s: %s", options->file, err->text);
    submit->workspace = workspace_choose(submit->pipeline, options->workspace, arena, err);
    return submit->workspace ? 0 : -1;
}
