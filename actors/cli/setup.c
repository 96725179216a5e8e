#include "actors/cli/setup.h"

#include <unistd.h>

#include "actors/client/workspace.h"
#include "actors/runtime/uplink.h"
#include "common/clock.h"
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
    /* A fleet's keys are its workers'. */
    if (!uplink_is_to_fleet() && variables_check(submit->pipeline, err) < 0)
        return error_set(err, "%s: %s", options->operands.items[0], err->text);
    submit->workspace = workspace_choose(submit->pipeline, options->workspace, arena, err);
    return submit->workspace ? 0 : -1;
}
