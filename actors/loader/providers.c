#include "actors/loader/providers.h"

#include <string.h>

#include "actors/loader/argv.h"
#include "actors/loader/expand.h"
#include "actors/loader/model_limits.h"
#include "actors/loader/runners.h"
#include "actors/loader/url_headers.h"
#include "common/base/text.h"

#define IDLE_TIMEOUT_MS_DEFAULT 300000
#define PATIENCE_MS_DEFAULT 3600000
#define RETRIES_DEFAULT 4
#define RETRIES_MAX 100
#define LIMIT_MAX 1000000

/* Those with no key are servers that users run themselves. */
static const struct built_in {
    const char *name;
    enum api api;
    const char *base_url;
    const char *api_key_env;
} built_ins[] = {
    {"openai", API_OPENAI_RESPONSES, "https://api.openai.com/v1", "OPENAI_API_KEY"},
    {"anthropic", API_ANTHROPIC, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"},
    {"gemini", API_OPENAI_CHAT, "https://generativelanguage.googleapis.com/v1beta/openai",
     "GEMINI_API_KEY"},
    {"openrouter", API_OPENAI_CHAT, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"},
    {"groq", API_OPENAI_CHAT, "https://api.groq.com/openai/v1", "GROQ_API_KEY"},
    {"deepseek", API_OPENAI_CHAT, "https://api.deepseek.com", "DEEPSEEK_API_KEY"},
    {"mistral", API_OPENAI_CHAT, "https://api.mistral.ai/v1", "MISTRAL_API_KEY"},
    {"xai", API_OPENAI_CHAT, "https://api.x.ai/v1", "XAI_API_KEY"},
    {"ollama", API_OPENAI_CHAT, "http://127.0.0.1:11434/v1"},
    {"local", API_OPENAI_CHAT, "http://127.0.0.1:8080/v1"},
    {0},
};

const char *providers_key_variable(size_t index)
{
    for (const struct built_in *provider = built_ins; provider->name; provider++)
        if (provider->api_key_env && index-- == 0)
            return provider->api_key_env;
    return NULL;
}

static int read_api(struct loader *loader, const struct node *node, void *slot)
{
    int index = parse_choice(loader, node, api_names + 1);
    if (index < 0)
        return -1;
    *(enum api *)slot = index + 1;
    return 0;
}

static int read_api_key_env(struct loader *loader, const struct node *node, void *slot)
{
    const char *variable = node_is_null(node) ? NULL : node->text;
    if (!node_is_null(node) && check_variable(loader, node, node->key) < 0)
        return -1;
    loader_add_secret(loader, variable);
    *(const char **)slot = variable;
    return 0;
}

/* It runs outside any sandbox, so it must not be something whose work a model can rewrite. */
static int read_key_command(struct loader *loader, const struct node *node, void *slot)
{
    if (read_argv(loader, node, slot) < 0)
        return -1;
    if (!starts_runner(*(struct texts *)slot))
        return 0;
    return loader_fail(loader, node,
                       "api_key_command cannot be a build or test tool, which runs files that a "
                       "model may have changed; name the program or script that prints the key");
}

static int read_retries(struct loader *loader, const struct node *node, void *slot)
{
    struct provider *provider = slot;
    provider->retries_set = true;
    return parse_int(loader, node, 0, RETRIES_MAX, &provider->retries);
}

static int read_limit(struct loader *loader, const struct node *node, void *slot)
{
    return parse_int(loader, node, 1, LIMIT_MAX, slot);
}

/* A base_url is expanded only once every provider has named its secrets. */
struct draft {
    struct provider provider;
    const struct node *base_url;
};

#define AT(field) offsetof(struct draft, field)
static const struct map_key provider_keys[] = {
    {"api", read_api, AT(provider.api)},
    {"base_url", read_node, AT(base_url)},
    {"api_key_env", read_api_key_env, AT(provider.api_key_env), .reads_null = true},
    {"api_key_command", read_key_command, AT(provider.api_key_command)},
    {"headers_env", read_headers_env, AT(provider.headers_env)},
    {"idle_timeout_s", read_seconds, AT(provider.idle_timeout_ms)},
    {"retries", read_retries, AT(provider)},
    {"patience_s", read_seconds, AT(provider.patience_ms)},
    {"requests_per_minute", read_limit, AT(provider.requests_per_minute)},
    {"max_concurrent", read_limit, AT(provider.max_concurrent)},
    {0},
};

static int check_base_url(struct loader *loader, const struct node *node, const char *url)
{
    static const char *const endpoints[] = {"/chat/completions", "/responses", "/messages"};
    g_autoptr(GUri) uri = parse_url(loader, node, url);
    if (!uri)
        return -1;
    const char *query = g_uri_get_query(uri);
    if ((query && !g_regex_match_simple("^api-version=[\\w.-]+\\z", query, 0, 0)) ||
        g_uri_get_fragment(uri))
        return loader_fail(
            loader, node,
            "base_url cannot have a ? or # part other than Azure's ?api-version=DATE; "
            "remove it, and pass any "
            "credentials with api_key_env or headers_env");
    for (size_t i = 0; i < G_N_ELEMENTS(endpoints); i++)
        if (g_str_has_suffix(g_uri_get_path(uri), endpoints[i]))
            return loader_fail(loader, node, "base_url ends in %s, which troupe adds; remove it",
                               endpoints[i]);
    return 0;
}

static int read_base_url(struct loader *loader, const struct node *node, const char **base_url)
{
    const char *url = NULL;
    if (read_expanded(loader, node, &url) < 0)
        return -1;
    const char *query = url + strcspn(url, "?");
    size_t length = (size_t)(query - url);
    while (length && url[length - 1] == '/')
        length--;
    *base_url = arena_printf(loader->source.arena, "%.*s%s", (int)length, url, query);
    return check_base_url(loader, node, *base_url);
}

static struct draft *add_provider(struct loader *loader, const struct built_in *start)
{
    struct draft *draft = loader_new(loader, struct draft, 1);
    draft->provider = (struct provider){
        .name = start->name,
        .api = start->api,
        .base_url = start->base_url,
        .api_key_env = start->api_key_env,
        .idle_timeout_ms = IDLE_TIMEOUT_MS_DEFAULT,
        .retries = RETRIES_DEFAULT,
        .patience_ms = PATIENCE_MS_DEFAULT,
    };
    loader_add_secret(loader, start->api_key_env);
    g_tree_insert(loader->providers, (char *)start->name, &draft->provider);
    return draft;
}

static int read_provider(struct loader *loader, const struct node *node)
{
    if (check_name(loader, node, "provider", node->key) < 0)
        return -1;
    g_autofree char *what = g_strdup_printf("provider \"%s\"", node->key);
    if (strchr(node->key, '/'))
        return loader_fail(loader, node, "%s has a slash in its name; remove it", what);
    struct draft *draft = g_tree_lookup(loader->providers, node->key);
    if (!draft)
        draft = add_provider(loader, &(struct built_in){.name = node->key});
    if (map_keys_read(loader, node, provider_keys, what, draft) < 0)
        return -1;
    if (draft->provider.api_key_command.count) {
        if (draft->provider.api_key_env && node_member(node, "api_key_env"))
            return loader_fail(loader, node_member(node, "api_key_command"),
                               "%s has both api_key_env and api_key_command; keep one", what);
        draft->provider.api_key_env = NULL;
    }
    if (!draft->provider.api)
        return loader_fail(loader, node,
                           "%s is not built in and has no \"api\"; add api: "
                           "openai-chat, openai-responses or anthropic",
                           what);
    if (!draft->provider.base_url && !draft->base_url)
        return loader_fail(loader, node, "%s is not built in and has no \"base_url\"; add it",
                           what);
    return 0;
}

int providers_read(struct loader *loader, const struct node *providers)
{
    for (const struct built_in *built_in = built_ins; built_in->name; built_in++)
        add_provider(loader, built_in);
    if (!providers)
        return 0;
    if (expect_map(loader, providers, "{lab: {api: openai-chat, base_url: URL}}") < 0)
        return -1;
    EACH (node, providers->children)
        if (read_provider(loader, node) < 0)
            return -1;
    EACH (node, providers->children) {
        struct draft *draft = g_tree_lookup(loader->providers, node->key);
        if (draft->base_url &&
            read_base_url(loader, draft->base_url, &draft->provider.base_url) < 0)
            return -1;
    }
    return 0;
}

int providers_resolve(struct loader *loader, const struct node *node, const char *reference,
                      struct model *model)
{
    const char *slash = strchr(reference, '/');
    g_autofree char *printable = text_line_for_terminal(reference);
    if (!slash || slash == reference || !slash[1] || slash[1] == ' ' ||
        strcmp(printable, reference) != 0)
        return loader_fail(loader, node,
                           "the model %s is not provider/model; write it like "
                           "anthropic/claude-sonnet-5-5",
                           loader_quote(loader, printable));
    g_autofree char *provider = g_strndup(reference, (size_t)(slash - reference));
    model->name = slash + 1;
    model->provider = loader_find(loader, node, loader->providers, "provider", provider);
    if (!model->provider)
        return -1;
    model_limits_apply(model);
    return 0;
}

static const struct built_in *find_built_in(const char *name)
{
    for (const struct built_in *built_in = built_ins; built_in->name; built_in++)
        if (strcmp(built_in->name, name) == 0)
            return built_in;
    return NULL;
}

const char *providers_key_variable_of(const char *name)
{
    const struct built_in *built_in = find_built_in(name);
    return built_in ? built_in->api_key_env : NULL;
}

static bool has_same_host(const char *url, const char *other_url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    g_autoptr(GUri) other = g_uri_parse(other_url, G_URI_FLAGS_ENCODED, NULL);
    return g_ascii_strcasecmp(g_uri_get_host(uri), g_uri_get_host(other)) == 0;
}

const char *provider_vendor(const struct provider *provider)
{
    if (find_built_in(provider->name))
        return provider->name;
    for (const struct built_in *built_in = built_ins; built_in->name; built_in++)
        if (built_in->api_key_env && has_same_host(built_in->base_url, provider->base_url))
            return built_in->name;
    return NULL;
}

static bool is_ollama_cloud(const char *url)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    return g_regex_match_simple("(^|\\.)ollama\\.com\\.?$", g_uri_get_host(uri), G_REGEX_CASELESS,
                                0);
}

bool provider_is_free(const struct provider *provider)
{
    const struct built_in *built_in = find_built_in(provider->name);
    return built_in && !built_in->api_key_env && !is_ollama_cloud(provider->base_url);
}
