#include "actors/story/story_json.h"

#include <string.h>

#include "actors/story/markdown.h"
#include "common/base/each.h"
#include "common/base/text.h"
#include "common/protocol/shape_json.h"

#define PREVIEW_BYTES 200

/* Fields that are empty or zero are left out. */
static void put_text(json_t *object, const char *key, const char *text)
{
    if (text && *text)
        json_object_set_new_nocheck(object, key, json_string(text));
}

static void put_number(json_t *object, const char *key, int64_t number)
{
    if (number)
        json_object_set_new_nocheck(object, key, json_integer(number));
}

static void put_arguments(json_t *value, const struct story_node *node)
{
    json_object_set_new(value, "preview",
                        json_stringn(node->arguments, text_fit(node->arguments, PREVIEW_BYTES)));
    if (!g_str_equal(node->label, "write_file") && !g_str_equal(node->label, "edit_file"))
        return;
    g_autoptr(json_t) arguments = json_read(node->arguments, 0, NULL);
    put_text(value, "writes", json_string_value(json_object_get(arguments, "path")));
}

static json_t *describe(const struct story_node *node)
{
    json_t *object = json_object();
    json_object_set_new(object, "id", json_integer(node->id));
    put_number(object, "parent", node->parent ? node->parent->id : 0);
    put_text(object, "kind", story_kind_names[node->kind]);
    put_number(object, "number", node->number);
    put_number(object, "request", node->request);
    put_number(object, "start", node->start_ms);
    put_number(object, "end", node->end_ms);
    put_text(object, "label", node->label);
    put_text(object, "state", story_state(node));
    put_text(object, "place", node->place);
    put_text(object, "handoff", node->handoff);
    put_text(object, "error", node->error);
    put_text(object, "reasoning", node->reasoning);
    put_number(object, "retry_ms", node->retry_ms);
    put_number(object, "cost_nanousd", node->cost.nanousd);
    put_number(object, "unconfirmed_nanousd", node->cost.unconfirmed_nanousd);
    put_number(object, "unpriced_calls", node->cost.unpriced_calls);
    put_number(object, "input_tokens", node->cost.input_tokens);
    put_number(object, "output_tokens", node->cost.output_tokens);
    if (node->is_fallback)
        json_object_set_new(object, "fallback", json_true());
    if (node->attachments.count) {
        json_t *files = json_array();
        EACH (attachment, node->attachments)
            json_array_append_new(files, shape_to_json(attachment_shape(), attachment));
        json_object_set_new(object, "attachments", files);
    }
    if (node->arguments) {
        put_arguments(object, node);
    } else if (node->kind != STORY_TURN && node->text) {
        put_text(object, "text", node->text);
        /* Only a model writes Markdown. A command's output is shown as it is. */
        if (node->kind == STORY_CALL || node->kind == STORY_SUMMARY)
            json_object_set_new(object, "markdown", markdown_tree(node->text));
    }
    return object;
}

json_t *story_node_to_json(const struct story_node *node)
{
    json_t *value = describe(node);
    put_text(value, "arguments", node->arguments);
    put_text(value, "text", node->text);
    return value;
}

json_t *story_to_json(const struct story *story, int64_t after)
{
    json_t *nodes = json_array();
    EACH_IN (const struct story_node, node, story->nodes)
        if (node->changed > after)
            json_array_append_new(nodes, describe(node));
    return json_pack("{sI sb so so*}", "seq", (json_int_t)story->seq, "conversation",
                     story->is_conversation, "nodes", nodes, "pipeline",
                     story->pipeline_seq > after ? shape_to_json(pipeline_shape(), story->pipeline)
                                                 : NULL);
}
