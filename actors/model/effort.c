#include "actors/model/effort.h"

#include <string.h>

#include "actors/model/vendor.h"
#include "common/base/loose_json.h"

#define THINKING_TOKENS_MIN 1024

/* Claude 4.5 and earlier think for a number of tokens, which must be below max_tokens. */
static json_t *budgeted_thinking(const struct model *model)
{
    static const int64_t tokens[] = {
        [EFFORT_LOW] = 2048,    [EFFORT_MEDIUM] = 8192, [EFFORT_HIGH] = 16384,
        [EFFORT_XHIGH] = 32768, [EFFORT_MAX] = 65536,
    };
    int64_t budget = MIN(tokens[model->effort], model->max_tokens * 3 / 4);
    return json_pack("{ss sI}", "type", "enabled", "budget_tokens",
                     (json_int_t)MAX(budget, THINKING_TOKENS_MIN));
}

static bool is_opus(const struct model *model)
{
    return strcasestr(model->name, "opus") != NULL;
}

static bool takes_effort_level(const struct model *model, int version)
{
    return !version || version >= CLAUDE(4, 6) || (version == CLAUDE(4, 5) && is_opus(model));
}

static json_t *anthropic_fields(const struct model *model)
{
    if (model->effort == EFFORT_NONE)
        return json_pack("{s{ss}}", "thinking", "type", "disabled");
    int version = claude_version(model->name);
    json_t *fields = json_object();
    if (takes_effort_level(model, version))
        json_object_set_new(fields, "output_config",
                            json_pack("{ss}", "effort", effort_names[model->effort]));
    /* From 5 on, Claude thinks without being asked. */
    json_auto_t *request = model->request ? loose_parse_object(model->request) : NULL;
    if (!version || version >= CLAUDE(5, 0) || member(member(request, "thinking"), "type"))
        return fields;
    json_object_set_new(fields, "thinking",
                        version >= CLAUDE(4, 6) ? json_pack("{ss}", "type", "adaptive")
                                                : budgeted_thinking(model));
    return fields;
}

json_t *effort_fields(const struct model *model)
{
    if (!model->effort)
        return json_object();
    if (model->provider->api == API_ANTHROPIC)
        return anthropic_fields(model);
    const char *level = effort_names[model->effort];
    enum effort_form form = vendor_quirks(model).effort_form;
    if (model->provider->api == API_OPENAI_RESPONSES || form == EFFORT_IN_OBJECT)
        return json_pack("{s{ss}}", "reasoning", "effort", level);
    if (form == EFFORT_WITH_SWITCH && model->effort == EFFORT_NONE)
        return json_pack("{s{ss}}", "thinking", "type", "disabled");
    return json_pack("{ss}", "reasoning_effort", level);
}

static bool always_thinks(const struct model *model, int version)
{
    return strcasestr(model->name, "fable") || strcasestr(model->name, "mythos") ||
           (version >= CLAUDE(5, 5) && !strcasestr(model->name, "haiku"));
}

/* NULL if there is none. */
static const char *anthropic_objection(const struct model *model)
{
    int version = claude_version(model->name);
    if (model->effort == EFFORT_NONE)
        return always_thinks(model, version) ? "it always thinks; use low" : NULL;
    if (model->effort == EFFORT_MINIMAL)
        return "the lowest level of Anthropic's API is low";
    if (!version || version >= CLAUDE(5, 0))
        return NULL;
    if (version < CLAUDE(3, 7))
        return "it does not think; remove effort";
    if (takes_effort_level(model, version) && version < CLAUDE(4, 7) &&
        (model->effort == EFFORT_XHIGH || (model->effort == EFFORT_MAX && version < CLAUDE(4, 6))))
        return "that level came with a later model; use high";
    if (model->temperature.known && model->temperature.value != 1)
        return "it refuses a temperature while it thinks; remove one of the two";
    if (version < CLAUDE(4, 6) && model->max_tokens <= THINKING_TOKENS_MIN)
        return "thinking takes at least 1024 of max_tokens; raise max_tokens";
    return NULL;
}

static const char *objection(const struct model *model)
{
    if (model->provider->api == API_ANTHROPIC)
        return anthropic_objection(model);
    json_auto_t *request = model->request ? loose_parse_object(model->request) : NULL;
    if (member(member(request, "reasoning"), "max_tokens") ||
        member(member(member(request, "extra_body"), "google"), "thinking_config"))
        return "its request also says how much to reason, and both together are refused; keep one";
    return NULL;
}

int effort_check(const struct model *model, struct error *err)
{
    const char *why = model->effort ? objection(model) : NULL;
    if (!why)
        return 0;
    return error_set(err, "%s/%s cannot take effort %s: %s", model->provider->name, model->name,
                     effort_names[model->effort], why);
}

int64_t effort_requested_tokens(const struct model *model)
{
    json_auto_t *request = model->request ? loose_parse_object(model->request) : NULL;
    return MAX(json_integer_value(member(member(request, "thinking"), "budget_tokens")),
               json_integer_value(member(member(request, "reasoning"), "max_tokens")));
}
