#include "common/pipeline/inputs.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/template.h"

const struct input *inputs_find(struct input_list declared, const char *name, struct error *err)
{
    EACH (input, declared)
        if (g_str_equal(input->name, name))
            return input;
    g_autoptr(GString) names = g_string_new(NULL);
    EACH (input, declared)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", input->name);
    g_autofree char *shown = text_line_for_terminal(name);
    error_set(err, "there is no input \"%.100s\"; the pipeline has %s", shown,
              names->len ? names->str : "no inputs");
    return NULL;
}

struct schema *input_compile(const struct input *input, struct error *err)
{
    g_autoptr(json_t) document =
        json_read(input->is_file ? "{\"type\":\"string\"}" : input->schema, 0, NULL);
    struct schema *schema = document ? schema_compile(document, err) : NULL;
    if (!schema)
        error_set(err, "the schema of the input \"%s\" is not valid%s%s", input->name,
                  document ? ": " : "", document ? err->text : "");
    return schema;
}

int input_validate(const struct input *input, const struct schema *schema, const json_t *value,
                   struct error *err)
{
    if (schema_validate(schema, value, err) == 0)
        return 0;
    /* The path of the whole value says nothing. */
    size_t skipped = g_str_has_prefix(err->text, "$: ") ? strlen("$: ") : 0;
    return error_set(err, "the input \"%s\" is not valid: %s", input->name, err->text + skipped);
}

json_t *input_read_other_than_text(const char *text)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
    if (g_str_equal(word, "true") || g_str_equal(word, "yes"))
        return json_true();
    if (g_str_equal(word, "false") || g_str_equal(word, "no"))
        return json_false();
    g_autoptr(json_t) value = json_read(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
    return json_is_string(value) ? NULL : g_steal_pointer(&value);
}

bool input_wants_text(const struct input *input)
{
    g_autoptr(json_t) document = input->schema ? json_read(input->schema, 0, NULL) : NULL;
    return g_strcmp0(json_string_value(json_object_get(document, "type")), "string") == 0;
}

json_t *input_convert(const struct input *input, const struct schema *schema, const char *text,
                      struct error *err)
{
    g_autoptr(json_t) string = json_string(text);
    if (!string) {
        error_set(err, "the input \"%s\" is not UTF-8 text", input->name);
        return NULL;
    }
    if (input_validate(input, schema, string, err) == 0)
        return g_steal_pointer(&string);
    g_autoptr(json_t) value = input_wants_text(input) ? NULL : input_read_other_than_text(text);
    return value && input_validate(input, schema, value, err) == 0 ? g_steal_pointer(&value) : NULL;
}

json_t *input_from_text(const struct input *input, const char *text, struct error *err)
{
    g_autoptr(Schema) schema = input_compile(input, err);
    return schema ? input_convert(input, schema, text, err) : NULL;
}

static int resolve_one(const struct input *input, json_t *value, json_t *values, struct error *err)
{
    g_autoptr(json_t) fallback = !value && input->default_value
                                     ? json_read(input->default_value, JSON_DECODE_ANY, NULL)
                                     : NULL;
    if (!value && !fallback)
        return input->is_optional
                   ? 0
                   : error_set(err, "the input \"%s\" is required, and has no value", input->name);
    g_autoptr(Schema) schema = input_compile(input, err);
    if (!schema || input_validate(input, schema, value ? value : fallback, err) < 0)
        return -1;
    return json_object_set(values, input->name, value ? value : fallback);
}

static json_t *read_given(const char *given, struct error *err)
{
    json_error_t problem;
    if (given && strlen(given) > TEXT_BYTES_MAX) {
        error_set(err, "the inputs are larger than %zu MiB", TEXT_BYTES_MAX / MIB);
        return NULL;
    }
    g_autoptr(json_t) object =
        json_read(given ? given : "{}", JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(object))
        return g_steal_pointer(&object);
    bool has_nul = !object && json_error_code(&problem) == json_error_null_character;
    error_set(err, has_nul ? "an input cannot contain the character NUL"
                           : "the inputs must be a JSON object, with each name once");
    return NULL;
}

json_t *inputs_resolve(struct input_list declared, const char *given, const char *kept,
                       struct error *err)
{
    g_autoptr(json_t) new = read_given(given, err);
    g_autoptr(json_t) old = kept ? json_read(kept, 0, NULL) : NULL;
    g_autoptr(json_t) values = json_object();
    if (!new)
        return NULL;
    const char *name;
    json_t *value;
    json_object_foreach (new, name, value)
        if (!inputs_find(declared, name, err))
            return NULL;
    EACH (input, declared) {
        value = json_object_get(new, input->name);
        if (resolve_one(input, value ? value : json_object_get(old, input->name), values, err) < 0)
            return NULL;
    }
    return g_steal_pointer(&values);
}

/* A value of several lines is set apart, so that none of them passes for another input. */
static const char *list_of(json_t *values, struct arena *arena)
{
    GString *list = g_string_new(NULL);
    const char *name;
    json_t *value;
    json_object_foreach (values, name, value) {
        g_autofree char *written = json_is_string(value) ? NULL : json_write(value, JSON_COMPACT);
        const char *text = written ? written : json_string_value(value);
        g_string_append(list, list->len ? "\n" : "");
        if (strchr(text, '\n'))
            g_string_append_printf(list, "<%s>\n%s%s</%s>", name, text,
                                   g_str_has_suffix(text, "\n") ? "" : "\n", name);
        else
            g_string_append_printf(list, "%s: %s", name, text);
    }
    return arena_adopt(arena, g_string_free(list, FALSE));
}

const char *inputs_task(const char *template, json_t *values, struct arena *arena,
                        struct error *err)
{
    const char *task =
        template ? template_render(template, &(struct template_scope){.inputs = values}, arena, err)
                 : list_of(values, arena);
    if (!task || !text_is_blank(task))
        return task;
    error_set(err, template
                       ? "with its inputs filled in, the task is empty"
                       : "there is no task, and the pipeline has no task or inputs of its own");
    return NULL;
}

static bool is_among(struct attachment_list list, const char *name)
{
    EACH (attachment, list)
        if (g_str_equal(attachment->name, name))
            return true;
    return false;
}

static bool is_named_by(const json_t *value, const char *name)
{
    return g_strcmp0(json_string_value(value), name) == 0;
}

static bool quotes(struct template_parts parts, const struct input_files *files, const char *name)
{
    EACH (part, parts) {
        const struct placeholder *placeholder = &part->placeholder;
        if (!part->literal && placeholder->subject == TEMPLATE_TASK &&
            is_among(files->of_task, name))
            return true;
        if (placeholder->subject == TEMPLATE_INPUT &&
            is_named_by(json_object_get(files->values, placeholder->owner), name))
            return true;
    }
    return false;
}

static bool has_file(const struct input_files *files, const char *name)
{
    const char *input;
    json_t *value;
    json_object_foreach (files->values, input, value)
        if (is_named_by(value, name))
            return true;
    return is_among(files->of_task, name);
}

struct attachment_list inputs_attachments(const char *prompt, const struct input_files *files,
                                          struct arena *arena)
{
    struct template_parts parts = {0};
    if (prompt && files->of_run.count)
        template_parse(prompt, &parts, &(size_t){0}, arena, &(struct error){0});
    struct attachment *chosen = arena_new(arena, struct attachment, files->of_run.count);
    size_t count = 0;
    EACH (attachment, files->of_run)
        if (prompt ? quotes(parts, files, attachment->name) : has_file(files, attachment->name))
            chosen[count++] = *attachment;
    return (struct attachment_list){chosen, count};
}

int inputs_rehearse(const struct pipeline *pipeline, const char *task, json_t *values,
                    struct error *err)
{
    g_autoptr(GHashTable) in_flow = g_hash_table_new(g_str_hash, g_str_equal);
    composition_reach_steps(pipeline, pipeline->flow, REACH_RECEIVERS, in_flow);
    EACH (agent, pipeline->agents) {
        /* The participants of a sub-pipeline have that pipeline's inputs. */
        if ((!agent->has_templates && !agent->prompt) || composition_enclosing(pipeline, agent))
            continue;
        const char *own_task =
            g_hash_table_contains(in_flow, agent->name) ? task : "a delegated task";
        struct template_scope scope = {own_task, values, .is_rehearsal = own_task != NULL};
        g_autoptr(Arena) arena = arena_create();
        if (!template_render_agent(agent, &scope, arena, err) ||
            (agent->prompt && !template_render(agent->prompt, &scope, arena, err)))
            return error_set(err, "%s: %s", agent->name, err->text);
    }
    return 0;
}

int inputs_check_pipeline(const struct pipeline *pipeline, struct error *err)
{
    if (pipeline->inputs.count > INPUTS_MAX)
        return error_set(err, "the pipeline has more than %d inputs", INPUTS_MAX);
    EACH (input, pipeline->inputs) {
        if (input->is_file == (input->schema != NULL))
            return error_set(err, "the input '%s' must either have a schema or be a file",
                             input->name);
        if (inputs_find(pipeline->inputs, input->name, err) != input)
            return error_set(err, "duplicate input '%s'", input->name);
    }
    EACH (agent, pipeline->agents) {
        if (agent->has_templates && agent->command &&
            template_has_placeholder(agent->command->argv.items[0]))
            return error_set(err, "the program of '%s' cannot be a template", agent->name);
        if (agent->prompt && agent->input_json)
            return error_set(err, "'%s' cannot have both a prompt and JSON input", agent->name);
    }
    return 0;
}
