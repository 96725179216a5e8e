#include "common/pipeline/conversation.h"

#include "common/pipeline/composition.h"
#include "common/pipeline/template.h"

static void note_inputs(const char *template, GHashTable *used, struct arena *arena)
{
    struct template_parts parts = {0};
    if (template)
        template_parse(template, &parts, &(size_t){0}, arena, &(struct error){0});
    EACH (part, parts)
        if (!part->literal && part->placeholder.subject == TEMPLATE_INPUT)
            g_hash_table_add(used, (char *)part->placeholder.owner);
}

static void note_inputs_within(json_t *value, GHashTable *used, struct arena *arena)
{
    const char *key;
    size_t index;
    json_t *member;
    note_inputs(json_string_value(value), used, arena);
    json_array_foreach (value, index, member)
        note_inputs_within(member, used, arena);
    json_object_foreach (value, key, member)
        note_inputs_within(member, used, arena);
}

static void note_inputs_of(const struct agent *agent, GHashTable *used, struct arena *arena)
{
    note_inputs(agent->prompt, used, arena);
    if (agent->pipeline && agent->pipeline->with) {
        g_autoptr(json_t) with = json_read(agent->pipeline->with, 0, NULL);
        note_inputs_within(with, used, arena);
    }
    if (agent->has_templates)
        note_inputs(agent->instructions, used, arena);
    if (agent->has_templates && agent->command)
        EACH (word, agent->command->argv)
            note_inputs(*word, used, arena);
}

static void relax_inputs(struct pipeline *pipeline, struct arena *arena)
{
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (agent, pipeline->agents)
        if (!composition_enclosing(pipeline, agent))
            note_inputs_of(agent, used, arena);
    struct input *inputs = arena_new(arena, struct input, pipeline->inputs.count);
    for (size_t i = 0; i < pipeline->inputs.count; i++) {
        inputs[i] = pipeline->inputs.items[i];
        inputs[i].is_optional = !g_hash_table_contains(used, inputs[i].name);
    }
    pipeline->inputs.items = inputs;
}

void conversation_fit(struct pipeline *pipeline, const struct agent *speaker, struct arena *arena)
{
    g_autoptr(GHashTable) needed = composition_reached(pipeline, speaker->name, REACH_ALL);
    g_autoptr(GHashTable) speakers = composition_reached(pipeline, speaker->name, REACH_RECEIVERS);
    struct agent *kept = arena_new(arena, struct agent, g_hash_table_size(needed));
    size_t count = 1;
    EACH (agent, pipeline->agents) {
        if (!g_hash_table_contains(needed, agent->name))
            continue;
        struct agent *copy = g_str_equal(agent->name, speaker->name) ? kept : &kept[count++];
        *copy = *agent;
        if (g_hash_table_contains(speakers, agent->name))
            copy->prompt = NULL;
    }
    struct step *flow = arena_new(arena, struct step, 1);
    *flow = (struct step){.kind = STEP_AGENT, .agent = kept->name};
    pipeline->agents = (struct agent_list){kept, count};
    pipeline->flow = flow;
    pipeline->task = NULL;
    relax_inputs(pipeline, arena);
}
