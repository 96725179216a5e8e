#include "broker/core/state/scope.h"

#include <string.h>

#include "common/pipeline/composition.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/prompts.h"

const struct message *conversation_reply_of(const struct message *last, const char *agent)
{
    while (last && !turn_answers_for(last->turn, agent))
        last = last->parent;
    return last;
}

/* Each item of a for_each may use the same large value, so a text is parsed only once. The text
 * must be the run's, and so is the value. NULL if it is not JSON. */
static json_t *parsed(const struct run *run, const char *text)
{
    json_t *value = text ? g_hash_table_lookup(run->live.parsed, text) : NULL;
    if (text && !value && (value = json_read(text, JSON_DECODE_ANY, NULL)))
        g_hash_table_insert(run->live.parsed, (char *)text, value);
    return value;
}

static json_t *find_reply(const void *context, const char *agent, enum template_subject part,
                          struct error *err)
{
    const struct activation *reader = context;
    const struct agent *enclosing = composition_enclosing(reader->run->pipeline, reader->agent);
    g_autofree char *name = enclosing ? g_strjoin("/", enclosing->name, agent, NULL) : NULL;
    const struct message *reply =
        conversation_reply_of(reader->messages.input, name ? name : agent);
    if (!reply) {
        error_set(err, "%s has not replied", agent);
        return NULL;
    }
    if (part == TEMPLATE_REPLY_TEXT)
        return json_string(reply->text);
    if (part == TEMPLATE_REPLY_EXIT)
        return json_integer(reply->turn->exit_status.value);
    error_set(err, "the reply of %s is not JSON", agent);
    return json_incref(parsed(reader->run, reply->text));
}

struct template_scope scope_of(const struct activation *activation)
{
    const struct run *run = activation->run;
    const struct message *input = activation->messages.input;
    return (struct template_scope){.task = input->root->depth ? input->root->text : NULL,
                                   .inputs = parsed(run, input->root->inputs),
                                   .item = input->item ? parsed(run, input->item->json) : NULL,
                                   .find_reply = find_reply,
                                   .context = activation};
}

const struct agent *scope_render_agent(const struct activation *activation, struct arena *arena,
                                       struct error *err)
{
    if (!activation->agent->has_templates || activation->lease_kind != LEASE_TURN)
        return activation->agent;
    struct template_scope scope = scope_of(activation);
    return template_render_agent(activation->agent, &scope, arena, err);
}

const char *scope_render_prompt(const struct activation *activation, const char *prompt,
                                struct arena *arena, struct error *err)
{
    struct template_scope scope = scope_of(activation);
    return template_render(prompt, &scope, arena, err);
}

struct attachment_list scope_prompt_attachments(const struct activation *activation,
                                                const char *prompt, struct arena *arena)
{
    const struct message *root = activation->messages.input->root;
    struct input_files files = {parsed(activation->run, root->inputs), root->attachments,
                                activation->run->conversation.task->attachments};
    return inputs_attachments(prompt, &files, arena);
}

int scope_check(const struct activation *activation, struct error *err)
{
    if (!activation->agent->has_templates && !activation->agent->prompt)
        return 0;
    g_autoptr(Arena) arena = arena_create();
    bool renders = scope_render_agent(activation, arena, err) &&
                   (!activation->agent->prompt ||
                    scope_render_prompt(activation, activation->agent->prompt, arena, err));
    return renders ? 0 : -1;
}

/* The reply with a note in place of the list. The items of one for_each share it. */
static const char *shorten(struct run *run, const struct record_item_started *started,
                           const char *reply)
{
    g_autofree char *path =
        g_strndup(started->node, (size_t)(strrchr(started->node, '#') - started->node));
    struct node_state *for_each = run_node(run, path);
    if (for_each->shortened_reply)
        return for_each->shortened_reply;
    g_autoptr(json_t) object = json_read(reply, 0, NULL);
    size_t count = json_array_size(json_object_get(object, started->long_list->field));
    json_object_set_new(object, started->long_list->field,
                        json_string(prompt_for_long_list(count, run->arena)));
    return for_each->shortened_reply = arena_adopt(run->arena, json_write(object, JSON_COMPACT));
}

const struct item *scope_add_item(struct run *run, const struct message *parent,
                                  const struct record_item_started *started)
{
    g_autoptr(json_t) string = started->is_json ? NULL : json_string(started->text);
    struct item *item = arena_new(run->arena, struct item, 1);
    item->outer = parent->item;
    item->json = string ? arena_adopt(run->arena, json_write(string, 0))
                        : arena_text(run->arena, started->text);
    if (!started->long_list || !strchr(started->node, '#'))
        return item;
    item->list = g_hash_table_lookup(run->conversation.messages, &started->long_list->message);
    if (item->list)
        item->shortened_list = shorten(run, started, item->list->text);
    return item;
}

const char *scope_shortened_text(const struct turn *turn, const struct message *message)
{
    for (const struct item *item = turn->input->item; item; item = item->outer)
        if (item->list == message)
            return item->shortened_list;
    return NULL;
}
