#include "actors/loader/triggers.h"

#include <string.h>

#include "actors/loader/inline_schema.h"
#include "common/base/text.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/timing.h"

static int read_secret_variable(struct loader *loader, const struct node *node, void *slot)
{
    return read_text(loader, node, slot) < 0 ? -1 : check_variable(loader, node, node->key);
}

static int read_webhook(struct loader *loader, const struct node *node, void *slot)
{
    static const struct map_key webhook_keys[] = {
        {"secret_env", read_secret_variable, offsetof(struct webhook, secret_env),
         .is_required = true},
        {0},
    };
    struct webhook *webhook = loader_new(loader, struct webhook, 1);
    *(const struct webhook **)slot = webhook;
    return map_keys_read(loader, node, webhook_keys, "the webhook", webhook);
}

struct schedule_draft {
    struct timing timing;
    struct schedule schedule;
};

static int read_schedule_task(struct loader *loader, const struct node *node, void *slot)
{
    if (read_text(loader, node, slot) < 0)
        return -1;
    if (strstr(node->text, "${{"))
        return loader_fail(
            loader, node,
            "a schedule's task is plain text; put templates in the file's own `task`");
    return text_is_blank(node->text) ? loader_fail(loader, node, "the schedule's task is empty")
                                     : 0;
}

static int read_schedule_inputs(struct loader *loader, const struct node *node, void *slot)
{
    return expect_map(loader, node, "{topic: tides}") < 0 ? -1 : read_json(loader, node, slot);
}

static int read_schedule(struct loader *loader, const struct node *node, void *slot)
{
    static const struct map_key schedule_keys[] = {
        {"cron", read_text, offsetof(struct schedule_draft, timing.cron)},
        {"tz", read_text, offsetof(struct schedule_draft, timing.tz)},
        {"every", read_every, offsetof(struct schedule_draft, timing.every_ms)},
        {"task", read_schedule_task, offsetof(struct schedule_draft, schedule.task)},
        {"inputs", read_schedule_inputs, offsetof(struct schedule_draft, schedule.inputs)},
        {0},
    };
    struct schedule_draft *draft = loader_new(loader, struct schedule_draft, 1);
    draft->schedule.timing = &draft->timing;
    *(const struct schedule **)slot = &draft->schedule;
    struct error why;
    if (map_keys_read(loader, node, schedule_keys, "the schedule", draft) < 0)
        return -1;
    return timing_next_ms(&draft->timing, 0, 0, &why) < 0
               ? loader_fail(loader, node, "%s", why.text)
               : 0;
}

int triggers_check(struct loader *loader, const struct pipeline *pipeline)
{
    const struct schedule *schedule = pipeline->triggers ? pipeline->triggers->schedule : NULL;
    if (!schedule)
        return 0;
    const struct node *node = node_member(node_member(loader->root, "triggers"), "schedule");
    const struct node *given = schedule->inputs ? node_member(node, "inputs") : NULL;
    EACH (input, pipeline->inputs)
        if (input->is_file && given && node_member(given, input->name))
            return loader_fail(
                loader, given,
                "a schedule cannot give the file input \"%s\"; have a participant read the file",
                input->name);
    struct error why;
    g_autoptr(json_t) values = inputs_resolve(pipeline->inputs, schedule->inputs, NULL, &why);
    if (!values)
        return loader_fail(loader, given ? given : node, "in the schedule, %s", why.text);
    if (!schedule->task && !inputs_task(pipeline->task, values, loader->source.arena, &why))
        return loader_fail(
            loader, node, "the schedule's runs would have no task; give it, or the file, a `task`");
    return 0;
}

int read_triggers(struct loader *loader, const struct node *node, void *slot)
{
    static const struct map_key triggers_keys[] = {
        {"schedule", read_schedule, offsetof(struct triggers, schedule), .reads_null = true},
        {"webhook", read_webhook, offsetof(struct triggers, webhook), .reads_null = true},
        {0},
    };
    struct triggers *triggers = loader_new(loader, struct triggers, 1);
    *(const struct triggers **)slot = triggers;
    return map_keys_read(loader, node, triggers_keys, "triggers", triggers);
}
