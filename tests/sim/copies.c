/* copies.c - the private copies of isolated steps, and the promise that no recorded edit is lost.
 * A copy's content, which is also its patch, is the list of the tool calls that have edited it. */
#include "tests/sim/sim.h"

#include <string.h>

#include "common/protocol/blob.h"

struct copy {
    const char *run; /* NULL until an actor has made it */
    const char *content;
    int64_t version;
};

/* An isolated step, as the journal has it. */
struct known_step {
    const char *content;
    const char *recorded_edits;
};

static G_GNUC_PRINTF(3, 4) void *remember(struct world *world, void *value, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *name = g_strdup_vprintf(format, args);
    va_end(args);
    if (value)
        g_hash_table_insert(world->copies, arena_text(world->arena, name), value);
    value = g_hash_table_lookup(world->copies, name);
    g_free(name);
    return value;
}
#define RECALL(world, ...) remember((world), NULL, __VA_ARGS__)

static const char *content_of(struct world *world, const struct blob *patch)
{
    return patch ? RECALL(world, "patch %s", patch->hash) : "";
}

void copies_join(struct process *actor, const char *name)
{
    struct world *world = actor->world;
    struct copy *copy = RECALL(world, "copy %s %s", actor->host->name.text, name);
    bool is_held = false;
    EACH_IN (const struct process, other, world->processes)
        is_held |= copy && other->alive && other->copy == copy;
    /* With no actor left, it lasts only a moment. */
    if (!copy || (!is_held && chance(world, 2)))
        copy = remember(world, arena_new(world->arena, struct copy, 1), "copy %s %s",
                        actor->host->name.text, name);
    actor->copy = copy;
}

void copies_begin_lease(struct process *actor, const char *run, const struct msg_assign *assignment)
{
    struct world *world = actor->world;
    struct copy *copy = actor->copy;
    const struct private_copy *wanted = assignment->copy;
    const struct patch *patch = assignment->patch;
    if (assignment->agent->applies_patch &&
        (!patch ||
         !RECALL(world, "finished %s %s %s", run, patch->name, content_of(world, patch->blob))))
        world_fail(world, "%s is not given the last patch of a step", assignment->agent->name);
    if (!copy != !wanted)
        world_fail(world, "%s works in the wrong workspace", assignment->agent->name);
    if (!copy || !wanted)
        return;
    if (!copy->run)
        *copy = (struct copy){arena_text(world->arena, run), content_of(world, wanted->patch),
                              wanted->version};
    if (!g_str_equal(copy->run, run) ||
        !g_str_has_prefix(copy->content, content_of(world, wanted->patch)))
        world_fail(world, "%s works in a copy that is out of date, or another's",
                   assignment->agent->name);
}

void copies_edit(struct process *actor, const char *call_id)
{
    struct copy *copy = actor->copy;
    if (!copy)
        return;
    copy->content = arena_printf(actor->world->arena, "%s+%s\n", copy->content, call_id);
    copy->version++;
    remember(actor->world, copy, "edit %s", call_id);
}

const struct changes *copies_changes(struct process *actor, int64_t saved_version,
                                     struct bytes *content)
{
    struct world *world = actor->world;
    const struct copy *copy = actor->copy;
    if (!copy || copy->version <= saved_version)
        return NULL;
    *content = (struct bytes){copy->content, strlen(copy->content)};
    struct blob patch = blob_of(*content, world->arena);
    remember(world, (char *)copy->content, "patch %s", patch.hash);
    struct changes changes = {copy->version, &patch};
    return COPY(world->arena, changes, &changes);
}

static struct known_step *step_around(struct world *world, const struct record *record)
{
    g_autofree char *path =
        g_strdup(RECALL(world, "turn %s %" G_GINT64_FORMAT, record->run, record->turn));
    struct known_step *step = NULL;
    for (char *slash; !step && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        step = RECALL(world, "step %s %s", record->run, path);
    }
    return step;
}

static void check_edits(struct world *world, const struct known_step *step)
{
    g_auto(GStrv) edits = g_strsplit(step->recorded_edits, " ", -1);
    for (char **edit = edits; *edit; edit++)
        if (!strstr(step->content, *edit))
            world_fail(world, "the recorded edit %s is not in the patch", *edit);
}

void copies_see_record(struct world *world, const struct record *record)
{
    const struct record_isolated_finished *end = &record->isolated_finished;
    const struct record_tool_finished *result = &record->tool_finished;
    struct known_step *step;
    if (record->type == RECORD_TURN_STARTED) {
        remember(world, arena_text(world->arena, record->activation), "turn %s %" G_GINT64_FORMAT,
                 record->run, record->run_seq);
    } else if (record->type == RECORD_ISOLATED_STARTED) {
        step = remember(world, arena_new(world->arena, struct known_step, 1), "step %s %s",
                        record->run, record->isolated_started.node);
        *step = (struct known_step){"", ""};
    } else if (record->type == RECORD_CHANGES_SAVED) {
        step = RECALL(world, "step %s %s", record->run, record->changes_saved.node);
        step->content = content_of(world, record->changes_saved.patch);
        check_edits(world, step);
    } else if (record->type == RECORD_TOOL_FINISHED && result->outcome == OUTCOME_OK &&
               RECALL(world, "edit %s", result->call_id)) {
        step = step_around(world, record);
        step->recorded_edits =
            arena_printf(world->arena, "%s +%s\n", step->recorded_edits, result->call_id);
        check_edits(world, step);
    } else if (record->type == RECORD_ISOLATED_FINISHED) {
        step = RECALL(world, "step %s %s", record->run, end->node);
        if (!g_str_equal(step->content, content_of(world, end->patch)) ||
            !strstr(end->text, step->content))
            world_fail(world, "%s ends with another patch than its last", end->name);
        remember(world, step, "finished %s %s %s", record->run, end->name, step->content);
    }
}
