#include "actors/loader/model_limits.h"

#include <string.h>

#include "actors/loader/catalogue.h"
#include "actors/loader/providers.h"
#include "actors/model/effort.h"

#define MAX_TOKENS_DEFAULT 8192
#define MAX_TOKENS_REASONING 32000

static const struct catalogue_model unknown = {0};

/* Gateways and clouds put a prefix before xAI's name, as in x-ai/grok-4.7 and us.xai.grok-4.7. */
static const struct catalogue_model *find_at_xai(const char *grok_name)
{
    g_autofree char *name = g_strndup(grok_name, strcspn(grok_name, ":"));
    const struct catalogue_model *found = catalogue_find("xai", name);
    return found ? found : &unknown;
}

/* xAI's cap counts only the visible answer, whoever resells the model, and no other field of a
 * request bounds its reasoning. So the only bound is what the model itself can produce. */
static void bound_reasoning(struct model *model)
{
    const char *grok_name = strcasestr(model->name, "grok");
    bool is_xai = grok_name || g_strcmp0(provider_vendor(model->provider), "xai") == 0;
    model->uncapped_reasoning = false;
    model->max_reasoning_tokens = 0;
    if (!is_xai || strcasestr(model->name, "non-reasoning"))
        return;
    const struct catalogue_model *own = grok_name ? find_at_xai(grok_name) : &unknown;
    model->uncapped_reasoning = own->reasons != TRAIT_NO;
    /* One call to a multi-agent model is billed for several agents, each with that limit. */
    if (!model->uncapped_reasoning || strcasestr(model->name, "multi-agent"))
        return;
    int64_t window = MAX(own->context_window, model->context_window);
    model->max_reasoning_tokens = own->output_limit ? own->output_limit : window;
}

void model_limits_apply(struct model *model)
{
    const struct catalogue_model *found =
        catalogue_find(provider_vendor(model->provider), model->name);
    const struct catalogue_model *known = found ? found : &unknown;
    model->context_window = known->context_window;
    model->output_limit = known->output_limit;
    model->reasons = known->reasons;
    model->takes_images = known->takes_images;
    model->takes_pdfs = known->takes_pdfs;
    bound_reasoning(model);
}

void model_limits_choose_cap(struct model *model)
{
    if (model->max_tokens)
        return;
    int64_t requested = effort_requested_tokens(model);
    bool reasons = model->effort ? model->effort != EFFORT_NONE : model->reasons == TRAIT_YES;
    if (!reasons && !requested) {
        model->max_tokens = MAX_TOKENS_DEFAULT;
        return;
    }
    int64_t cap = MAX_TOKENS_REASONING;
    /* Servers refuse a cap that does not fit in the window together with the prompt. */
    if (model->context_window)
        cap = CLAMP(model->context_window / 2, MAX_TOKENS_DEFAULT, cap);
    model->max_tokens = model->output_limit ? MIN(cap, model->output_limit) : cap;
    model->least_max_tokens =
        MIN(model->max_tokens, MAX_TOKENS_DEFAULT + CLAMP(requested, 0, MAX_TOKENS_REASONING));
}
