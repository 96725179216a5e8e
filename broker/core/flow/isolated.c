#include "broker/core/flow/isolated.h"

#include "broker/core/flow/conditions.h"
#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/state/isolation.h"
#include "common/pipeline/diff_text.h"

static bool is_news(const struct isolation *isolation, const struct changes *changes)
{
    return isolation && !isolation->is_finished && changes->version > isolation->changes.version;
}

static struct record saving(const struct isolation *isolation, const struct changes *changes)
{
    return (struct record){
        .type = RECORD_CHANGES_SAVED,
        .changes_saved = {isolation->node, isolation->name, changes->version, changes->patch}};
}

void isolated_save_changes(struct core *core, struct lease *lease, int64_t report,
                           const struct changes *changes)
{
    const struct isolation *isolation = isolation_of(lease->turn->activation);
    if (is_news(isolation, changes))
        core_emit_on(core, lease, report, saving(isolation, changes));
}

void isolated_keep_changes(struct core *core, const struct activation *activation,
                           const struct changes *changes)
{
    const struct isolation *isolation = isolation_around(activation->run, activation->key);
    if (is_news(isolation, changes))
        core_emit(core, activation->run, saving(isolation, changes));
}

static bool append_chunk(void *text, struct bytes chunk)
{
    g_string_append_len(text, chunk.data, (gssize)chunk.size);
    return false;
}

void isolated_finish(struct core *core, struct run *run, const char *path,
                     const struct message *conversation)
{
    const struct isolation *isolation = run_node(run, path)->isolation;
    const struct blob *patch = isolation->changes.patch;
    g_autoptr(GString) start = g_string_new(NULL);
    if (patch)
        core->effects.read_chunk(core->effects.context, patch->hash, 0, append_chunk, start);
    g_autofree char *text = diff_text_for(isolation->name, (struct bytes){start->str, start->len},
                                          patch ? (size_t)patch->size : 0);
    core_emit(core, run,
              (struct record){
                  .type = RECORD_ISOLATED_FINISHED,
                  .isolated_finished = {path, isolation->name, conversation->id, text, patch}});
    actor_pool_close_copy(core, run, isolation);
}

int isolated_choose(struct core *core, struct run *run, const char *path, const struct step *step,
                    const struct message *conversation, struct error *why)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(json_t) value = step->name ? NULL : field_of(step, conversation, why);
    if (!step->name && !value)
        return -1;
    const char *name = step->name ? step->name : field_text(value, arena);
    const struct message *at = conversation;
    while (at && !(at->isolation && g_str_equal(at->isolation->name, name)))
        at = at->parent;
    if (!at && step->name)
        return error_set(why, "no isolated step named \"%s\" has run", name);
    if (!at)
        return error_set(why,
                         "the %s of %s is \"%s\", and no isolated step of that name has run; list "
                         "the names as an enum in its output_schema",
                         step->field, step->agent, name);
    core_emit(core, run,
              (struct record){.type = RECORD_PATCH_CHOSEN,
                              .patch_chosen = {path, name, at->isolation->node}});
    return 0;
}
