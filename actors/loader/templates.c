#include "actors/loader/templates.h"

#include <string.h>

#include "actors/loader/code_arguments.h"
#include "actors/loader/named_file.h"
#include "actors/loader/nearest.h"
#include "actors/loader/receivers.h"
#include "actors/loader/schema_fields.h"
#include "common/base/text.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/template.h"

/* A template, and where it was written. */
struct site {
    const struct source *source;
    size_t line; /* of its key, or 0 if it is a whole file */
    const char *text;
    bool is_prompt;
    struct template_parts parts;
    const struct site *next; /* of the same agent */
};

/* A scalar may be folded or quoted, so the line is found by looking for the text in the file. */
static size_t line_of(const struct site *site, size_t offset)
{
    if (!site->line)
        return source_line_at(site->source, offset);
    const char *fault = site->text + offset;
    g_autofree char *wanted =
        g_strndup(fault, MIN(strcspn(fault, "}\n") + 1, strcspn(fault, "\n")));
    const char *at = site->source->text;
    for (size_t line = 1; line < site->line && *at; at++)
        line += *at == '\n';
    at = strstr(at, wanted);
    for (const char *same = site->text; at && (same = strstr(same, wanted)) < fault; same++)
        at = strstr(at + 1, wanted);
    return at ? source_line_at(site->source, (size_t)(at - site->source->text)) : site->line;
}

#define fail_at(site, offset, ...) source_fail((site)->source, line_of(site, offset), __VA_ARGS__)

/* Other tools write {{topic}}, which would reach the model as it is. */
static int check_missing_dollar(struct loader *loader, const struct site *site)
{
    for (const char *at = site->text; (at = strstr(at, "{{")); at++) {
        const char *start = at + 2 + strspn(at + 2, " ");
        size_t length = strcspn(start, " {}");
        if ((at > site->text && at[-1] == '$') ||
            strncmp(start + length + strspn(start + length, " "), "}}", 2) != 0)
            continue;
        g_autofree char *written = g_strndup(start, length);
        char *name = written + (g_str_has_prefix(written, "inputs.") ? strlen("inputs.") : 0);
        g_autofree char *input = g_strndup(name, strcspn(name, "."));
        if (inputs_find(loader->inputs, input, &(struct error){0}))
            return fail_at(site, (size_t)(at - site->text),
                           "{{%s}} is not a template; write ${{ inputs.%s }}", written, name);
    }
    return 0;
}

/* Follows the placeholder's fields for as long as the schema says what they may be. */
static int check_fields(const struct site *site, const struct template_part *part, json_t *document,
                        json_t *schema)
{
    const struct placeholder *placeholder = &part->placeholder;
    EACH (field, placeholder->fields) {
        json_t *properties = schema_keyword(document, schema, "properties");
        bool is_index = !(*field)[strspn(*field, "0123456789")];
        if (json_object_get(properties, *field))
            schema = json_object_get(properties, *field);
        else if (is_index && schema_allows_type(document, schema, "array"))
            schema = schema_keyword(document, schema, "items");
        else if (json_object_size(properties))
            return fail_at(site, part->offset, "in ${{ %s }}, the schema has no field \"%s\"; %s",
                           placeholder->name, *field,
                           schema_field_advice(properties, *field, site->source->arena));
        else if (!schema_allows_type(document, schema, "object"))
            return fail_at(site, part->offset,
                           "in ${{ %s }}, the value is no object, so it has no field \"%s\"",
                           placeholder->name, *field);
        else
            schema = NULL;
    }
    return 0;
}

static int check_input(struct loader *loader, const struct site *site,
                       const struct template_part *part)
{
    const char *name = part->placeholder.owner;
    const struct input *input = inputs_find(loader->inputs, name, &(struct error){0});
    if (input) {
        g_autoptr(json_t) document =
            input->schema ? json_read(input->schema, 0, NULL) : json_pack("{ss}", "type", "string");
        return check_fields(site, part, document, document);
    }
    struct nearest nearest = {.word = name};
    EACH (declared, loader->inputs)
        nearest_offer(&nearest, declared->name);
    return fail_at(site, part->offset, "unknown input \"%s\"; %s", name,
                   loader->inputs.count
                       ? nearest_advice(&nearest, loader->source.arena)
                       : "declare it under inputs, or write $${{ for a literal ${{");
}

static int read_site(struct loader *loader, struct site *site)
{
    struct error why;
    size_t fault;
    if (template_parse(site->text, &site->parts, &fault, loader->source.arena, &why) < 0)
        return fail_at(site, fault, "%s", why.text);
    EACH (part, site->parts)
        if (!part->literal && part->placeholder.subject == TEMPLATE_INPUT &&
            check_input(loader, site, part) < 0)
            return -1;
    return check_missing_dollar(loader, site);
}

int read_task(struct loader *loader, const struct node *node, void *slot)
{
    struct site site = {&loader->source, node->line};
    if (read_text(loader, node, &site.text) < 0 || read_site(loader, &site) < 0)
        return -1;
    if (text_is_blank(site.text))
        return loader_fail(loader, node, "the task is empty; fill it in, or remove it");
    EACH (part, site.parts)
        if (!part->literal && part->placeholder.subject != TEMPLATE_INPUT)
            return fail_at(&site, part->offset,
                           "the task can use only inputs; put ${{ %s }} in an agent's prompt",
                           part->placeholder.name);
    *(const char **)slot = site.text;
    return 0;
}

static int add_site(struct loader *loader, const char *agent, struct site written)
{
    struct site *site = loader_new(loader, struct site, 1);
    *site = written;
    site->next = g_tree_lookup(loader->templates, agent);
    g_tree_insert(loader->templates, (char *)agent, site);
    return read_site(loader, site);
}

int templates_add(struct loader *loader, const char *agent, const struct node *node)
{
    return add_site(loader, agent,
                    (struct site){&loader->source, node->line, node->text,
                                  .is_prompt = g_strcmp0(node->key, "prompt") == 0});
}

static int read_instructions(struct loader *loader, const struct node *node, struct agent *agent)
{
    const struct node *named = node_member(node, "instructions_file");
    const char *path;
    if (!named || node_is_null(named))
        return agent->instructions
                   ? templates_add(loader, agent->name, node_member(node, "instructions"))
                   : 0;
    if (agent->instructions)
        return loader_fail(loader, named,
                           "agent \"%s\" has both instructions and instructions_file; keep one",
                           agent->name);
    const struct source *file = read_text(loader, named, &path) < 0
                                    ? NULL
                                    : named_file_read(loader, &loader->source, named, path);
    if (!file)
        return -1;
    if (text_is_blank(file->text))
        return loader_fail(loader, named, "%s is empty", loader_quote(loader, file->path));
    agent->instructions = file->text;
    return add_site(loader, agent->name, (struct site){file, 0, file->text});
}

static int refuse_code(struct loader *loader, const struct node *word, const char *runner)
{
    if (!runner)
        return loader_fail(loader, word,
                           "a program's name cannot be a template; choose among commands with a "
                           "route");
    return loader_fail(loader, word,
                       "a template cannot stand here, since %s could run its value as code; give "
                       "it to a script as an argument, as in [sh, -c, 'echo \"$1\"', sh, \"${{ "
                       "task }}\"], or on standard input with prompt",
                       loader_quote(loader, runner));
}

/* read_argv_template has left the words without placeholders as they will be run. */
static int read_arguments(struct loader *loader, const struct node *list, struct agent *agent,
                          struct command *command)
{
    const char **words = loader_new(loader, const char *, command->argv.count);
    for (size_t i = 0; i < command->argv.count; i++) {
        const struct node *word = &list->children.items[i];
        bool has_placeholder = template_has_placeholder(word->text);
        agent->has_templates |= has_placeholder;
        words[i] = has_placeholder ? command->argv.items[i]
                                   : template_quote(command->argv.items[i], loader->source.arena);
        if (templates_add(loader, agent->name, word) < 0)
            return -1;
    }
    if (!agent->has_templates)
        return 0;
    command->argv.items = words;
    struct code_arguments code = code_arguments_find(command->argv);
    command->operands_from = (int64_t)code.operands_from;
    return code.culprit < 0 ? 0
                            : refuse_code(loader, &list->children.items[code.culprit], code.runner);
}

int templates_read_agent(struct loader *loader, const struct node *node, struct agent *agent,
                         struct command *command)
{
    const struct node *prompt = node_member(node, "prompt");
    const struct node *list = node_member(node, "command");
    if (read_instructions(loader, node, agent) < 0 ||
        (agent->prompt && templates_add(loader, agent->name, prompt) < 0))
        return -1;
    if (agent->prompt && agent->input_json)
        return loader_fail(loader, prompt,
                           "prompt and \"input: json\" both say what the command reads; keep one");
    if (agent->prompt && !list && text_is_blank(agent->prompt))
        return loader_fail(loader, prompt, "the prompt is empty; fill it in, or remove it");
    agent->has_templates = agent->instructions && strstr(agent->instructions, TEMPLATE_OPENING);
    return list ? read_arguments(loader, list, agent, command) : 0;
}

static int check_item(struct loader *loader, const struct site *site,
                      const struct template_part *part, const struct step *for_each)
{
    if (!for_each)
        return fail_at(site, part->offset, "${{ %s }} has a value only in the steps of a for_each",
                       part->placeholder.name);
    const struct agent *lister = g_tree_lookup(loader->agents, for_each->agent);
    g_autoptr(json_t) document = json_read(lister->output_schema, 0, NULL);
    json_t *list =
        json_object_get(schema_keyword(document, document, "properties"), for_each->field);
    return check_fields(site, part, document, schema_keyword(document, list, "items"));
}

static int check_reply(struct loader *loader, const struct site *site,
                       const struct template_part *part, const char *reader, GHashTable *ran)
{
    const struct placeholder *placeholder = &part->placeholder;
    const char *name = placeholder->owner;
    const struct agent *author = g_tree_lookup(loader->agents, name);
    if (!author) {
        struct nearest nearest = {.word = name};
        for (GTreeNode *at = g_tree_node_first(loader->agents); at; at = g_tree_node_next(at))
            nearest_offer(&nearest, g_tree_node_key(at));
        return fail_at(site, part->offset, "unknown agent \"%s\"; %s", name,
                       nearest_advice(&nearest, loader->source.arena));
    }
    if (!ran || !g_hash_table_contains(ran, name))
        return fail_at(site, part->offset,
                       "\"%s\" may not have run when \"%s\" reads its reply; put a step for it "
                       "before",
                       name, reader);
    if (placeholder->subject == TEMPLATE_REPLY_EXIT && (!author->command || author->claude_code))
        return fail_at(site, part->offset, "\"%s\" is no command, so it has no exit status", name);
    if (placeholder->subject != TEMPLATE_REPLY_DATA)
        return 0;
    if (!author->output_schema)
        return fail_at(site, part->offset,
                       "\"%s\" has no output_schema, so it has no data; add one, or use ${{ "
                       "agents.%s.text }}",
                       name, name);
    g_autoptr(json_t) document = json_read(author->output_schema, 0, NULL);
    const char *field = placeholder->fields.count ? placeholder->fields.items[0] : NULL;
    struct error why;
    if (check_fields(site, part, document, document) < 0)
        return -1;
    return receivers_check_schema(loader, author, field, &why) < 0
               ? fail_at(site, part->offset, "%s", why.text)
               : 0;
}

int templates_check_step(struct loader *loader, const char *agent, GHashTable *ran,
                         const struct step *for_each)
{
    for (const struct site *site = g_tree_lookup(loader->templates, agent); site; site = site->next)
        EACH (part, site->parts) {
            enum template_subject subject = part->placeholder.subject;
            if (part->literal || subject < TEMPLATE_ITEM)
                continue;
            if ((subject == TEMPLATE_ITEM ? check_item(loader, site, part, for_each)
                                          : check_reply(loader, site, part, agent, ran)) < 0)
                return -1;
        }
    return 0;
}

bool templates_use_task(struct loader *loader, const char *agent)
{
    for (const struct site *site = g_tree_lookup(loader->templates, agent); site; site = site->next)
        EACH (part, site->parts)
            if (!part->literal && part->placeholder.subject == TEMPLATE_TASK)
                return true;
    return false;
}

int templates_check_delegate(struct loader *loader, const char *agent)
{
    for (const struct site *site = g_tree_lookup(loader->templates, agent); site; site = site->next)
        EACH (part, site->parts)
            if (!part->literal && part->placeholder.subject >= TEMPLATE_ITEM)
                return fail_at(site, part->offset,
                               "${{ %s }} has no value when \"%s\" works on a delegated task, "
                               "where it can use only that task and the inputs",
                               part->placeholder.name, agent);
    return 0;
}

int templates_check_conversation(struct loader *loader, const char *agent)
{
    for (const struct site *site = g_tree_lookup(loader->templates, agent); site; site = site->next)
        EACH (part, site->parts)
            if (!part->literal && !site->is_prompt && part->placeholder.subject != TEMPLATE_INPUT)
                return fail_at(site, part->offset,
                               "${{ %s }} has no value in a conversation, where instructions can "
                               "use only inputs",
                               part->placeholder.name);
    return 0;
}
