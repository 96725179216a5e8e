#include "broker/core/handlers/run_inputs.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/pipeline/attachments.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/pipeline.h"

static const char *written(const json_t *values, struct arena *arena)
{
    return json_object_size(values) ? arena_adopt(arena, json_write(values, JSON_COMPACT)) : NULL;
}

static int make_task(const struct msg_submit *submit, json_t *values, struct run_inputs *inputs,
                     struct arena *arena, struct error *err)
{
    const char *own = inputs_task(submit->pipeline->task, values, arena, err);
    if (!own)
        return -1;
    inputs->task = submit->task ? arena_printf(arena, "%s\n\n%s", own, submit->task) : own;
    if (strlen(inputs->task) > TEXT_BYTES_MAX)
        return error_set(err, "the task is larger than %zu MiB", TEXT_BYTES_MAX / MIB);
    return 0;
}

/* The turns that a fork keeps were answers to the source's task, so its inputs cannot change it. */
static int check_same_task(const struct run *source, json_t *values, struct arena *arena,
                           struct error *err)
{
    g_autoptr(json_t) before = json_read(source->conversation.task->inputs, 0, NULL);
    g_autoptr(json_t) after = json_copy(before);
    json_object_update_existing(after, values);
    const char *old = inputs_task(source->pipeline->task, before, arena, err);
    const char *new = inputs_task(source->pipeline->task, after, arena, err);
    if (g_strcmp0(old, new) == 0)
        return 0;
    return error_set(err,
                     "these inputs would change the task of run %s, so a fork could keep none of "
                     "its turns; start a new run",
                     source->id);
}

static int check_templates(const struct pipeline *pipeline, const char *task, json_t *values,
                           struct attachment_list attachments, struct arena *arena,
                           struct error *err)
{
    EACH (agent, pipeline->agents) {
        /* A sub-pipeline's inputs are not known yet, so its actors check what they are sent. */
        if (!attachments.count || !agent->prompt || composition_enclosing(pipeline, agent))
            continue;
        struct input_files files = {values, .of_run = attachments};
        if (step_has_agent(pipeline->flow, agent->name))
            files.of_task = attachments;
        if (attachments_check_reader(inputs_attachments(agent->prompt, &files, arena), agent, err) <
            0)
            return -1;
    }
    return inputs_rehearse(pipeline, task, values, err);
}

int run_inputs_settle(const struct msg_submit *submit, const struct run *source,
                      struct run_inputs *inputs, struct arena *arena, struct error *err)
{
    const char *kept = source ? source->conversation.task->inputs : NULL;
    g_autoptr(json_t) values = inputs_resolve(submit->pipeline->inputs, submit->inputs, kept, err);
    if (!values)
        return -1;
    *inputs = (struct run_inputs){source ? source->submission->task : submit->task,
                                  source ? source->submission->default_task : submit->default_task,
                                  written(values, arena)};
    if (inputs->is_default_task && !source && make_task(submit, values, inputs, arena, err) < 0)
        return -1;
    if (inputs->is_default_task && kept && check_same_task(source, values, arena, err) < 0)
        return -1;
    return check_templates(submit->pipeline, inputs->task, values,
                           source ? source->conversation.task->attachments : submit->attachments,
                           arena, err);
}

int run_inputs_reload(const struct run *run, const struct pipeline *edited, const char **values,
                      struct arena *arena, struct error *err)
{
    const struct message *root = run->conversation.task;
    g_autoptr(json_t) resolved = inputs_resolve(edited->inputs, NULL, root->inputs, err);
    if (!resolved)
        return error_set(err, "the run keeps the inputs that it began with, and %s", err->text);
    *values = written(resolved, arena);
    return check_templates(edited, root->depth ? root->text : NULL, resolved, root->attachments,
                           arena, err);
}
