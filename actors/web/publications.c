#include "actors/web/publications.h"

#include <string.h>

#include "actors/client/submission.h"
#include "common/pipeline/default_budget.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

/* What a path, a model's name and an MCP tool's name can all hold. */
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

const struct publication *publications_find(struct publications publications, const char *name)
{
    EACH (publication, publications)
        if (g_str_equal(publication->pipeline->name, name))
            return publication;
    return NULL;
}

static int check_name(struct publications earlier, const char *name, const char *file,
                      struct error *err)
{
    if (!g_ascii_isalnum(*name) || name[strspn(name, NAME_CHARACTERS)])
        return error_set(err,
                         "%s: \"%s\" cannot be published; set `name` to ASCII letters, digits and "
                         "._-, starting with a letter or a digit",
                         file, name);
    const struct publication *same = publications_find(earlier, name);
    if (same)
        return error_set(err, "%s: %s is named \"%s\" too; give one of them another `name`", file,
                         same->pipeline->file, name);
    return 0;
}

static bool has_reviewed_replies(const struct pipeline *pipeline)
{
    EACH (agent, pipeline->agents)
        if (agent->approve)
            return true;
    return false;
}

/* A conversation skips the flow and the review of replies. So it is offered only where that lets a
 * caller skip nothing. */
static void load_conversation(struct publication *publication, const char *file,
                              struct arena *arena)
{
    const struct pipeline *pipeline = publication->pipeline;
    const struct step *step = pipeline->flow;
    while (step->kind == STEP_SEQUENCE && step->steps.count == 1)
        step = step->steps.items;
    struct error err;
    if (step->kind != STEP_AGENT || !kind_of(pipeline_agent(pipeline, step->agent))->can_converse)
        error_set(&err, "a conversation needs a pipeline whose only step is an agent");
    else if (has_reviewed_replies(pipeline))
        error_set(&err, "its replies need approval, which a conversation would skip");
    else
        publication->conversation = submission_load_pipeline(
            &(struct submission_options){file, FOR_CONVERSATION, .agent = step->agent}, arena,
            &err);
    if (publication->conversation)
        publication->conversation = pipeline_on_default_budget(publication->conversation, arena);
    else
        publication->why_no_conversation = arena_text(arena, err.text);
}

static const char *secret_variable(const struct publication *publication)
{
    const struct triggers *triggers = publication->pipeline->triggers;
    return triggers && triggers->webhook ? triggers->webhook->secret_env : NULL;
}

static int load_webhook(struct publication *publication, const char *file, struct arena *arena,
                        struct error *err)
{
    const char *variable = secret_variable(publication);
    if (!variable)
        return 0;
    const char *secret = g_getenv(variable);
    if (!secret)
        return error_set(err, "%s: its webhook's secret is missing; export %s=...", file, variable);
    publication->webhook = webhook_key_create(secret, arena, err);
    return publication->webhook ? 0 : error_set(err, "%s: %s: %s", file, variable, err->text);
}

int publications_load(struct publications *publications, char *const *files, bool has_webhooks,
                      struct arena *arena, struct error *err)
{
    struct publication *next = arena_new(arena, struct publication, g_strv_length((char **)files));
    *publications = (struct publications){next, 0};
    for (; *files; files++, next++, publications->count++) {
        struct msg_submit submit;
        if (submission_prepare(&(struct submission_options){*files}, &submit, arena, err) < 0 ||
            check_name(*publications, submit.pipeline->name, *files, err) < 0)
            return -1;
        /* `max_usd` limits one run, and any number of them can be started. */
        *next = (struct publication){pipeline_on_default_budget(submit.pipeline, arena),
                                     submit.workspace};
        load_conversation(next, *files, arena);
        if (has_webhooks && load_webhook(next, *files, arena, err) < 0)
            return -1;
    }
    EACH (publication, *publications)
        if (secret_variable(publication))
            g_unsetenv(secret_variable(publication));
    return 0;
}

static json_t *schema_of(const struct input *input)
{
    json_t *schema = input->schema ? json_read(input->schema, 0, NULL) : NULL;
    if (!schema)
        schema = json_pack("{ss}", "type", "string");
    /* Its references start from its own root, which is no longer the root of the document. */
    if (input->schema && strstr(input->schema, "\"$ref\"") && !json_object_get(schema, "$id"))
        json_object_set_new(schema, "$id", json_sprintf("urn:troupe:input:%s", input->name));
    if (input->is_file)
        json_object_set_new(schema, "description",
                            json_sprintf("%s%sThe file's text, and not its path.",
                                         input->description ? input->description : "",
                                         input->description ? "\n" : ""));
    if (input->default_value)
        json_object_set_new(schema, "default",
                            json_read(input->default_value, JSON_DECODE_ANY, NULL));
    return schema;
}

json_t *publication_input_schema(const struct publication *publication)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    EACH (input, publication->pipeline->inputs) {
        json_object_set_new(properties, input->name, schema_of(input));
        if (!input->default_value && !input->is_optional)
            json_array_append_new(required, json_string(input->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}
