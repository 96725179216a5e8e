#include "actors/model/vendor.h"

#include <stdlib.h>
#include <string.h>

#define OLLAMA_PORT 11434

static const struct vendor {
    const char *name;
    struct quirks quirks;
} vendors[] = {
    {"openai", {.max_completion_tokens = true, .schema_with_tools = true, .shows_schema = true}},
    {"anthropic", {.schema_with_tools = true, .shows_schema = true}},
    {"gemini", {.wants_signature = true}},
    {"openrouter",
     {.effort_form = EFFORT_IN_OBJECT,
      .usage_unasked = true,
      .reports_cost = true,
      .routes_to_hosts = true}},
    {"groq", {.schema_form = SCHEMA_ANY_JSON}}, /* json_schema is for a few of its models only */
    {"deepseek",
     {.schema_form = SCHEMA_ANY_JSON, .effort_form = EFFORT_WITH_SWITCH, .wants_reasoning = true}},
    {"mistral", {.usage_unasked = true, .short_call_ids = true, .no_user_after_tool = true}},
    {"xai", {.schema_with_tools = true}},
    {"ollama", {.truncates_prompts = true}},
    {"local", {.schema_form = SCHEMA_IN_OBJECT}}, /* llama.cpp and llama-cpp-python both take it */
};

static const char *const mistral_models[] = {"mistral",  "mixtral",   "ministral", "magistral",
                                             "devstral", "codestral", "pixtral",   NULL};
static const char *const gpt_without_reasoning[] = {"gpt-3", "gpt-4", "chatgpt-", NULL};

static bool has_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strcasestr(name, *parts))
            return true;
    return false;
}

/* As in claude-3-7-sonnet, claude-opus-4-20250514 and us.anthropic.claude-sonnet-4.6. */
int claude_version(const char *name)
{
    const char *claude = strcasestr(name, "claude");
    const char *digits = claude ? strpbrk(claude, G_CSET_DIGITS) : NULL;
    if (!digits || strspn(digits, G_CSET_DIGITS) > 2)
        return 0;
    char *end = NULL;
    long major = strtol(digits, &end, 10);
    size_t minor_digits = *end == '-' || *end == '.' ? strspn(end + 1, G_CSET_DIGITS) : 0;
    return (int)CLAUDE(major, minor_digits == 1 ? end[1] - '0' : 0);
}

static const struct vendor *vendor_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(vendors); i++)
        if (g_str_equal(vendors[i].name, name))
            return &vendors[i];
    return NULL;
}

/* In lower case. Caller frees. */
static char *host_of(const struct provider *provider, int *port)
{
    g_autofree char *host = NULL;
    g_uri_split_network(provider->base_url, G_URI_FLAGS_NONE, NULL, &host, port, NULL);
    return g_ascii_strdown(host ? host : "", -1);
}

static bool is_bedrock(const struct provider *provider)
{
    g_autofree char *host = host_of(provider, NULL);
    return g_str_has_prefix(host, "bedrock-");
}

static const struct vendor *vendor_by_address(const struct model *model)
{
    static const char *const azure[] = {".openai.azure.com", ".services.ai.azure.com",
                                        ".cognitiveservices.azure.com"};
    int port = 0;
    g_autofree char *host = host_of(model->provider, &port);
    bool is_openai = g_str_equal(host, "api.openai.com");
    for (size_t i = 0; i < G_N_ELEMENTS(azure); i++)
        is_openai |= g_str_has_suffix(host, azure[i]);
    if (is_openai)
        return vendor_named("openai");
    if (g_str_equal(host, "openrouter.ai") || g_str_has_suffix(host, ".openrouter.ai"))
        return vendor_named("openrouter");
    if (g_str_equal(host, "api.deepseek.com"))
        return vendor_named("deepseek");
    if (g_str_has_suffix(host, ".googleapis.com") && strcasestr(model->name, "gemini"))
        return vendor_named("gemini");
    return port == OLLAMA_PORT ? vendor_named("ollama") : NULL;
}

struct quirks vendor_quirks(const struct model *model)
{
    const struct provider *provider = model->provider;
    const struct vendor *vendor = vendor_named(provider->name);
    /* Azure's dated form keeps this query behind a gateway with any host name. */
    if (!vendor && strstr(provider->base_url, "?api-version="))
        vendor = vendor_named("openai");
    if (!vendor)
        vendor = vendor_by_address(model);
    struct quirks quirks = vendor ? vendor->quirks : (struct quirks){0};

    /* These follow the model, whoever serves it. */
    if (has_any(model->name, mistral_models))
        quirks.short_call_ids = quirks.no_user_after_tool = true;
    int claude = claude_version(model->name);
    if (claude && claude <= CLAUDE(4, 0))
        quirks.schema_form = SCHEMA_UNSUPPORTED;
    quirks.no_encrypted_reasoning = has_any(model->name, gpt_without_reasoning);
    quirks.cache_marks = vendor == vendor_named("openrouter") && strstr(model->name, "claude");
    quirks.splits_nullable_enums = provider->api == API_ANTHROPIC || strstr(model->name, "claude");
    quirks.old_anthropic_version = claude && claude < CLAUDE(4, 7) && is_bedrock(provider);
    return quirks;
}
