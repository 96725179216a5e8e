#include "actors/loader/sub_pipelines.h"

#include <string.h>

#include "actors/loader/inline_schema.h"
#include "actors/loader/receivers.h"
#include "actors/loader/templates.h"
#include "common/base/limits.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/template.h"

static int add_templates(struct loader *loader, const char *agent, const struct node *node,
                         bool *has_placeholder)
{
    EACH (child, node->children)
        if (add_templates(loader, agent, child, has_placeholder) < 0)
            return -1;
    if (node->kind != NODE_SCALAR)
        return 0;
    *has_placeholder |= template_has_placeholder(node->text);
    struct node unnamed = *node;
    unnamed.key = NULL; /* an input may be called "prompt" */
    return templates_add(loader, agent, &unnamed);
}

/* A value with no placeholder is checked now. A plain scalar is typed as --set would type it. */
static json_t *checked_constant(const struct node *node, const struct input *input, json_t *value,
                                struct error *why)
{
    g_autoptr(json_t) given = json_pack(
        "{so*}", input->name, template_render_json(value, &(struct template_scope){0}, why));
    g_autofree char *text = json_write(given, JSON_COMPACT);
    g_autoptr(json_t) fitting = inputs_resolve((struct input_list){input, 1}, text, NULL, why);
    if (fitting)
        return json_incref(value);
    return node->is_plain && !node_is_null(node)
               ? input_from_text(input, node->text, &(struct error){0})
               : NULL;
}

static int read_value(struct loader *loader, const struct agent *agent, const struct node *node,
                      json_t *with)
{
    struct error why;
    const struct input *input = inputs_find(agent->pipeline->inputs, node->key, &why);
    const char *text;
    bool has_placeholder = false;
    if (!input)
        return loader_fail(loader, node, "in the \"with\" of \"%s\", %s", agent->name, why.text);
    if (read_json(loader, node, &text) < 0 ||
        add_templates(loader, agent->name, node, &has_placeholder) < 0)
        return -1;
    if (input->is_file && !has_placeholder)
        return loader_fail(loader, node,
                           "\"%s\" is a file input, so it takes a file's content and not its path; "
                           "pass on one of this pipeline's, as in \"${{ inputs.%s }}\"",
                           input->name, input->name);
    g_autoptr(json_t) written = json_read(text, JSON_DECODE_ANY, NULL);
    json_t *value =
        has_placeholder ? json_incref(written) : checked_constant(node, input, written, &why);
    return value ? json_object_set_new(with, input->name, value)
                 : loader_fail(loader, node, "%s", why.text);
}

static int read_with(struct loader *loader, const struct agent *agent, const char **text)
{
    const struct node *node = loader_agent_key(loader, agent->name, "with");
    g_autoptr(json_t) with = json_object();
    if (!node)
        return 0;
    if (expect_map(loader, node, "{topic: \"${{ task }}\"}") < 0)
        return -1;
    EACH (member, node->children)
        if (read_value(loader, agent, member, with) < 0)
            return -1;
    *text = arena_adopt(loader->source.arena, json_write(with, JSON_COMPACT));
    return 0;
}

/* The most outputs that the step can give, where 2 stands for any more. *schema is theirs, and
 * "" once two differ or one has none. */
static size_t count_outputs(struct loader *inner, const struct step *step, const char **schema)
{
    size_t count = 0;
    if (step->yields == OUTPUT_FINAL) {
        const struct agent *agent = g_tree_lookup(inner->agents, step->agent);
        const char *own = agent ? agent->output_schema : NULL; /* an apply step's is not there */
        bool agrees = own && (!*schema || g_str_equal(*schema, own)) &&
                      receivers_check_schema(inner, agent, NULL, &(struct error){0}) == 0;
        *schema = agrees ? own : "";
        count = 1;
    }
    EACH (child, step->steps) {
        size_t below = count_outputs(inner, child, schema);
        count = step->kind == STEP_ROUTE ? MAX(count, below) : count + below;
    }
    return step->kind == STEP_FOR_EACH && count ? 2 : count;
}

static const char *prefixed(struct loader *loader, const char *prefix, const char *name)
{
    return name ? arena_printf(loader->source.arena, "%s/%s", prefix, name) : NULL;
}

/* The loader owns the steps and the tools, and reads a file afresh for each use of it. */
static void rename_in_steps(struct loader *loader, const char *prefix, const struct step *step)
{
    ((struct step *)step)->agent = prefixed(loader, prefix, step->agent);
    EACH (child, step->steps)
        rename_in_steps(loader, prefix, child);
}

static int rename_members(struct loader *loader, const struct node *node,
                          const struct pipeline *pipeline)
{
    rename_in_steps(loader, node->key, pipeline->flow);
    EACH (member, pipeline->agents) {
        ((struct agent *)member)->name = prefixed(loader, node->key, member->name);
        if (strlen(member->name) > NAME_BYTES_MAX)
            return loader_fail(loader, node,
                               "the full name %s is longer than %d bytes; shorten a part of it",
                               loader_quote(loader, member->name), NAME_BYTES_MAX);
        EACH (tool, member->tools)
            ((struct tool *)tool)->target = prefixed(loader, node->key, tool->target);
        if (member->pipeline)
            rename_in_steps(loader, node->key, member->pipeline->flow);
    }
    return 0;
}

static int check_names_are_free(struct loader *loader, const char *name)
{
    g_autofree char *prefix = g_strconcat(name, "/", NULL);
    EACH (node, node_member(loader->root, "agents")->children)
        if (g_str_has_prefix(node->key, prefix))
            return loader_fail(loader, node,
                               "names that start with \"%s\" belong to that pipeline's "
                               "participants; rename this one",
                               prefix);
    return 0;
}

int sub_pipeline_attach(struct loader *loader, const struct node *node, struct loader *inner,
                        const struct pipeline *pipeline)
{
    struct agent *agent = g_tree_lookup(loader->agents, node->key);
    struct sub_pipeline *sub = loader_new(loader, struct sub_pipeline, 1);
    *sub = (struct sub_pipeline){pipeline->flow, pipeline->inputs, pipeline->task};
    agent->pipeline = sub;
    const char *schema = NULL;
    size_t outputs = count_outputs(inner, pipeline->flow, &schema);
    if (!outputs)
        return loader_fail(loader, node_member(node, "pipeline"),
                           "%s has no final output, so it could not reply; give it output_from",
                           loader_quote(loader, inner->source.path));
    agent->output_schema = outputs == 1 && *schema ? schema : NULL;
    struct pipeline *members = loader_new(loader, struct pipeline, 1);
    *members = *pipeline;
    g_tree_insert(loader->members, (char *)agent->name, members);
    if (check_names_are_free(loader, agent->name) < 0 || read_with(loader, agent, &sub->with) < 0)
        return -1;
    return rename_members(loader, node, pipeline);
}

bool sub_pipeline_sets(struct loader *loader, const struct agent *agent, const struct input *input)
{
    const struct node *with = loader_agent_key(loader, agent->name, "with");
    return with && node_member(with, input->name);
}

int sub_pipeline_check_step(struct loader *loader, const struct node *step,
                            const struct agent *agent)
{
    if (agent->pipeline)
        EACH (input, agent->pipeline->inputs)
            if (!input->default_value && !sub_pipeline_sets(loader, agent, input))
                return loader_fail(loader, step,
                                   "as a step, \"%s\" needs a value for its input \"%s\"; set it "
                                   "in \"with\"",
                                   agent->name, input->name);
    return 0;
}

static void approve_outputs(const struct pipeline *members, const struct step *step)
{
    EACH (child, step->steps)
        approve_outputs(members, child);
    if (step->yields != OUTPUT_FINAL)
        return;
    struct agent *member = (struct agent *)pipeline_agent(members, step->agent);
    if (member->pipeline)
        approve_outputs(members, member->pipeline->flow);
    else
        member->approve = true;
}

void sub_pipeline_approve(struct loader *loader, const struct agent *agent, bool only_output)
{
    const struct pipeline *members = g_tree_lookup(loader->members, agent->name);
    approve_outputs(members, agent->pipeline->flow);
    EACH (member, members->agents)
        ((struct agent *)member)->approve |= !only_output && !member->pipeline;
}

int sub_pipelines_list_everyone(struct loader *loader)
{
    const struct node *agents = node_member(loader->root, "agents");
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct agent));
    bool is_composed = false;
    EACH (node, agents->children) {
        const struct agent *agent = g_tree_lookup(loader->agents, node->key);
        const struct pipeline *members = g_tree_lookup(loader->members, node->key);
        g_array_append_vals(all, agent, 1);
        if (members)
            g_array_append_vals(all, members->agents.items, (guint)members->agents.count);
        is_composed |= agent_uses_others(agent);
    }
    size_t count = all->len;
    loader->everyone.agents =
        (struct agent_list){arena_adopt(loader->source.arena, g_array_free(all, FALSE)), count};
    /* Otherwise only those in the steps count, but here the checks visit them all. */
    return is_composed ? loader_check_count(loader, agents, count) : 0;
}
