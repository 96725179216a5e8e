#include "actors/model/vendor.h"

#include <string.h>

#define OLLAMA_PORT 11434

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
    {"ollama", {.truncates_prompts = true}},
    {"local", {.schema_form = SCHEMA_IN_OBJECT}}, /* llama.cpp and llama-cpp-python both take it */
};

static const char *const mistral_models[] = {"mistral",  "mixtral",   "ministral", "magistral",
                                             "devstral", "codestral", "pixtral",   NULL};
static const char *const claude_without_schemas[] = {"claude-3",         "claude-sonnet-4-0",
                                                     "claude-opus-4-0",  "claude-sonnet-4-20",
                                                     "claude-opus-4-20", NULL};
static const char *const claude_before_4_7[] = {"claude-3", "-4-0", "-4-1", "-4-20",
                                                "-4-5",     "-4-6", NULL};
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

static const struct vendor *vendor_at(const char *host, int port)
{
    static const char *const azure[] = {".openai.azure.com", ".services.ai.azure.com",
                                        ".cognitiveservices.azure.com"};
    bool is_openai = g_str_equal(host, "api.openai.com");
    for (size_t i = 0; i < G_N_ELEMENTS(azure); i++)
        is_openai |= g_str_has_suffix(host, azure[i]);
    if (is_openai)
        return vendor_named("openai");
    return port == OLLAMA_PORT ? vendor_named("ollama") : NULL;
}

struct quirks vendor_quirks(const struct model *model)
{
    const struct provider *provider = model->provider;
    g_autofree char *spelled = NULL;
    int port = 0;
    g_uri_split_network(provider->base_url, G_URI_FLAGS_NONE, NULL, &spelled, &port, NULL);
    g_autofree char *host = g_ascii_strdown(spelled ? spelled : "", -1);
    const struct vendor *vendor = vendor_named(provider->name);
    if (!vendor)
        vendor = vendor_at(host, port);
    struct quirks quirks = vendor ? vendor->quirks : (struct quirks){0};

    /* These follow the model, whoever serves it. */
    if (has_any(model->name, mistral_models))
        quirks.short_call_ids = quirks.no_user_after_tool = true;
    if (has_any(model->name, claude_without_schemas))
        quirks.schema_form = SCHEMA_UNSUPPORTED;
    quirks.no_encrypted_reasoning = has_any(model->name, gpt_without_reasoning);
    quirks.cache_marks = g_str_equal(provider->name, "openrouter") && strstr(model->name, "claude");
    quirks.splits_nullable_enums = provider->api == API_ANTHROPIC || strstr(model->name, "claude");
    bool is_bedrock = g_str_has_prefix(host, "bedrock-");
    quirks.old_anthropic_version = is_bedrock && has_any(model->name, claude_before_4_7);
    return quirks;
}
