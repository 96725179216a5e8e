#include "broker/core/handlers/batch_rows.h"

#include "broker/core/handlers/runs.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/pipeline/instructions.h"
#include "common/pipeline/pipeline.h"

bool batch_row_is_stale(const struct run *run, const struct pipeline *pipeline)
{
    if (run->lifecycle.stopped == RUN_DONE)
        return !pipeline_has_same_instructions(run->pipeline, pipeline);
    if (!run_can_resume(run))
        return false;
    /* An unfinished run goes on with the new version, but keeps its task and its finished turns. */
    if (!pipeline_has_same_task(run->pipeline, pipeline))
        return true;
    EACH_IN (const struct turn, turn, run->conversation.turns) {
        const struct agent *agent = turn->agent;
        if (turn->finish == FINISH_DONE &&
            !agent_has_same_instructions(agent, pipeline_agent(pipeline, agent->name)))
            return true;
    }
    return false;
}

int on_find(struct core *core, struct request *request, struct error *err)
{
    const struct msg_find *find = &request->msg->find;
    if (find->keys.count > FIND_KEYS_MAX)
        return error_set(err, "find takes at most %d keys", FIND_KEYS_MAX);
    if (pipeline_cache_check(core->runs.pipelines, find->pipeline, err) < 0)
        return -1;
    struct keyed_run *found = arena_new(request->arena, struct keyed_run, find->keys.count);
    for (size_t i = 0; i < find->keys.count; i++) {
        struct run *run;
        if (run_cache_find(core, NULL, find->keys.items[i], &run, err) < 0)
            return -1;
        if (run)
            found[i] = (struct keyed_run){run->id, run_status(run), run->lifecycle.cause,
                                          batch_row_is_stale(run, find->pipeline)};
    }
    request->answer = (struct msg){.type = MSG_FOUND, .found = {{found, find->keys.count}}};
    return 0;
}
