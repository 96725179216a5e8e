#include "actors/loader/input_definitions.h"

#include "actors/loader/inline_schema.h"
#include "common/pipeline/inputs.h"

static int read_file_input(struct loader *loader, const struct node *node, struct input *input)
{
    static const struct map_key file_input_keys[] = {
        {"type", read_node}, {"description", read_node}, {"default", read_node}, {0}};
    g_autofree char *what = g_strdup_printf("the file input \"%s\"", node->key);
    input->is_file = true;
    return map_keys_read(loader, node, file_input_keys, what, &(const struct node *){NULL});
}

/* A plain scalar is typed as --set would type it, so `default: 1.10` can be a string. */
static int read_default(struct loader *loader, const struct node *node, struct input *input)
{
    struct error why;
    if (read_json(loader, node, &input->default_value) < 0)
        return -1;
    g_autoptr(json_t) values = inputs_resolve((struct input_list){input, 1}, NULL, NULL, &why);
    if (values)
        return 0;
    g_autoptr(json_t) typed = node->is_plain && !node_is_null(node)
                                  ? input_from_text(input, node->text, &(struct error){0})
                                  : NULL;
    if (!typed)
        return loader_fail(loader, node, "with this default, %s", why.text);
    input->default_value = arena_adopt(loader->source.arena, json_write(typed, JSON_COMPACT));
    return 0;
}

static int read_input(struct loader *loader, const struct node *node, struct input *input)
{
    const struct node *type = node_member(node, "type");
    const struct node *required = node_member(node, "required");
    const struct node *description = node_member(node, "description");
    const struct node *fallback = node_member(node, "default");
    *input = (struct input){.name = node->key};
    if (check_name(loader, node, "input", node->key) < 0)
        return -1;
    if (!g_regex_match_simple("^[\\w\\pM-]+\\z", node->key, 0, 0))
        return loader_fail(loader, node, "the input name %s may have only letters, digits, _ and -",
                           loader_quote(loader, node->key));
    if (expect_map(loader, node, "{type: string}") < 0 ||
        (description && read_text(loader, description, &input->description) < 0))
        return -1;
    if (required && required->kind == NODE_SCALAR)
        return loader_fail(loader, required,
                           "an input is required unless it has a default; remove this key");
    bool is_file = type && type->kind == NODE_SCALAR && g_str_equal(type->text, "file");
    if ((is_file ? read_file_input(loader, node, input)
                 : read_schema(loader, node, &input->schema)) < 0)
        return -1;
    if (is_file && fallback && (fallback->kind != NODE_SCALAR || *fallback->text))
        return loader_fail(loader, fallback,
                           "the default of a file can only be \"\", which makes it optional");
    return fallback ? read_default(loader, fallback, input) : 0;
}

int inputs_read(struct loader *loader, const struct node *inputs, struct input_list *list)
{
    if (!inputs)
        return 0;
    if (expect_map(loader, inputs, "{topic: {type: string}}") < 0)
        return -1;
    if (inputs->children.count > INPUTS_MAX)
        return loader_fail(loader, inputs, "there are more than %d inputs", INPUTS_MAX);
    struct input *next = loader_new(loader, struct input, inputs->children.count);
    *list = loader->inputs = (struct input_list){next, inputs->children.count};
    EACH (node, inputs->children)
        if (read_input(loader, node, next++) < 0)
            return -1;
    return 0;
}
