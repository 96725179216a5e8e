#include "actors/model/vendor.h"

#include <string.h>

static const struct vendor {
    const char *name;
    struct quirks quirks;
} vendors[] = {
    {"openai", {.max_completion_tokens = true, .schema_with_tools = true, .shows_schema = true}},
    {"anthropic", {.schema_with_tools = true, .shows_schema = true}},
    {"gemini", {.wants_signature = true}},
    {"openrouter", {.usage_unasked = true, .reports_cost = true}},
    {"groq", {.schema_form = SCHEMA_ANY_JSON}}, /* json_schema is for a few of its models only */
    {"deepseek", {.schema_form = SCHEMA_ANY_JSON, .wants_reasoning = true}},
    {"mistral", {.usage_unasked = true, .short_call_ids = true, .no_user_after_tool = true}},
    {"xai", {.schema_with_tools = true}},
    {"ollama", {0}},
    {"local", {.schema_form = SCHEMA_IN_OBJECT}}, /* llama.cpp and llama-cpp-python both take it */
};

static const char *const mistral_models[] = {"mistral",  "mixtral",   "ministral", "magistral",
                                             "devstral", "codestral", "pixtral",   NULL};
static const char *const claude_without_schemas[] = {"claude-3",         "claude-sonnet-4-0",
                                                     "claude-opus-4-0",  "claude-sonnet-4-20",
                                                     "claude-opus-4-20", NULL};
static const char *const gpt_without_reasoning[] = {"gpt-3", "gpt-4", "chatgpt-", NULL};

static bool has_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strcasestr(name, *parts))
            return true;
    return false;
}

static const struct vendor *vendor_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(vendors); i++)
        if (g_str_equal(vendors[i].name, name))
            return &vendors[i];
    return NULL;
}

static bool is_hosted_by_openai(const char *url)
{
    g_autofree char *host = NULL;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL))
        return false;
    g_autofree char *name = g_ascii_strdown(host, -1);
    return g_str_equal(name, "api.openai.com") || g_str_has_suffix(name, ".openai.azure.com");
}

struct quirks vendor_quirks(const struct model *model)
{
    const struct provider *provider = model->provider;
    const struct vendor *vendor = vendor_named(provider->name);
    if (!vendor && is_hosted_by_openai(provider->base_url))
        vendor = vendor_named("openai");
    struct quirks quirks = vendor ? vendor->quirks : (struct quirks){0};

    /* These follow the model, whoever serves it. */
    if (has_any(model->name, mistral_models))
        quirks.short_call_ids = quirks.no_user_after_tool = true;
    if (has_any(model->name, claude_without_schemas))
        quirks.schema_form = SCHEMA_UNSUPPORTED;
    quirks.no_encrypted_reasoning = has_any(model->name, gpt_without_reasoning);
    quirks.cache_marks = g_str_equal(provider->name, "openrouter") && strstr(model->name, "claude");
    return quirks;
}
