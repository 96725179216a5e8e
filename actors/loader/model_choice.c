#include "actors/loader/model_choice.h"

#include <inttypes.h>

#include "actors/loader/expand.h"
#include "actors/loader/model_limits.h"
#include "actors/loader/prices.h"
#include "actors/loader/providers.h"
#include "actors/loader/request_fields.h"
#include "actors/loader/script_file.h"
#include "actors/model/effort.h"
#include "common/pipeline/pipeline.h"

static const struct node outside_the_file = {0};

static int read_name(struct loader *loader, const struct node *node, void *slot)
{
    const char *text = NULL;
    return read_text(loader, node, &text) < 0 ? -1 : read_node(loader, node, slot);
}

#define AT(field) offsetof(struct model_choice, field)
static const struct map_key choice_keys[] = {
    {"model", read_name, AT(name), .is_required = true},
    {"effort", read_node, AT(effort)},
    {"request", read_node, AT(request)},
    {0},
};

int read_model_choice(struct loader *loader, const struct node *node, void *slot)
{
    struct model_choice *choice = slot;
    *choice = (struct model_choice){0};
    if (node->kind == NODE_MAP)
        return map_keys_read(loader, node, choice_keys, node->key, choice);
    return read_name(loader, node, &choice->name);
}

static int resolve_name(struct loader *loader, const struct node *name, struct model *model)
{
    /* A model that is replaced needs neither its variables nor its provider. */
    const char *reference = loader->options->model;
    if (reference) {
        loader = loader_outermost(loader);
        name = &outside_the_file;
    } else if (read_expanded(loader, name, &reference) < 0) {
        return -1;
    }
    if (script_is_named_by(loader, reference))
        return script_resolve(loader, name, reference, model);
    return providers_resolve(loader, name, reference, model);
}

int model_choice_read_default(struct loader *loader, const struct node *node,
                              struct model_choice *choice)
{
    if (node && read_model_choice(loader, node, choice) < 0)
        return -1;
    if (loader->options->model)
        choice->name = &outside_the_file;
    /* A wrong name is reported even if every agent has its own. */
    return choice->name ? resolve_name(loader, choice->name, &(struct model){0}) : 0;
}

static int read_effort(struct loader *loader, const struct node *node, struct model *model)
{
    int index = parse_choice(loader, node, effort_names + 1);
    model->effort = index + 1;
    return index < 0 ? -1 : 0;
}

int model_choice_resolve(struct loader *loader, const struct model_choice *choice,
                         struct model *model)
{
    if (resolve_name(loader, choice->name, model) < 0 ||
        (choice->effort && read_effort(loader, choice->effort, model) < 0) ||
        (choice->request && read_request(loader, choice->request, &model->request) < 0))
        return -1;
    model_limits_choose_cap(model);
    struct error why;
    if (choice->effort && effort_check(model, &why) < 0)
        return loader_fail(loader, choice->effort, "%s", why.text);
    if (choice->request && effort_requested_tokens(model) >= model->max_tokens)
        return loader_fail(loader, choice->request,
                           "the tokens for reasoning in request are part of max_tokens (%" PRId64
                           "), and leave none for the answer; raise max_tokens",
                           model->max_tokens);
    /* --model is given for the outermost file, so it has that file's providers and prices. */
    return prices_apply(loader->options->model ? loader_outermost(loader) : loader, model);
}

int fallbacks_read(struct loader *loader, const struct node *node, const struct model *shared,
                   struct model_list *fallbacks)
{
    if (!node)
        return 0;
    if (node->kind != NODE_LIST)
        return loader_fail(loader, node,
                           "fallback must be a list; write it like fallback: [openai/gpt-6-luna]");
    if (node->children.count > FALLBACKS_MAX)
        return loader_fail(loader, node, "fallback has more than %d models; remove some",
                           FALLBACKS_MAX);
    struct model *models = loader_new(loader, struct model, node->children.count);
    *fallbacks = (struct model_list){models, 0};
    EACH (item, node->children) {
        /* An item of a list has no key for errors to name. */
        struct node *named = loader_new(loader, struct node, 1);
        *named = *item;
        named->key = node->key;
        struct model_choice choice;
        if (read_model_choice(loader, named, &choice) < 0)
            return -1;
        if (loader->options->model)
            continue;
        models[fallbacks->count] = *shared;
        if (model_choice_resolve(loader, &choice, &models[fallbacks->count++]) < 0)
            return -1;
    }
    return 0;
}
