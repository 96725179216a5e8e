#include "actors/loader/request_fields.h"

#include <string.h>

#include "actors/loader/command_line.h"
#include "actors/loader/inline_schema.h"

#define DEARER "it can cost more than the price that troupe holds and charges"

/* Names are in lower case without _ and -, so that maxOutputTokens is max_output_tokens. Gateways
 * pass nested maps on to other APIs, so every API's spelling is refused at every depth. */
static const struct rule {
    const char *names;
    const char *why;
    const char *allowed; /* the values that are harmless, or NULL */
    const char *within;  /* the maps in which the rule applies, or NULL for all */
} rules[] = {
    {" model models modelid route fallbacks contextwindowfallbackdict preset deploymentid ",
     "troupe chooses the model, so that it knows the price; use model and fallback"},
    {" messages input contents prompt system instructions systeminstruction documents ",
     "troupe writes the conversation; use instructions"},
    {" previousresponseid conversation thread cachedcontent contextmanagement compaction ",
     "it adds input that troupe cannot count"},
    {" tools functions toolconfig deferredtools ", "troupe offers the tools; use tools"},
    {" plugins websearchoptions searchparameters searchsettings enablesearch websearch "
     "googlesearch datasources mcpservers container compoundcustom connectors ",
     "the provider's own tools have fees that troupe cannot hold; use an MCP server"},
    {" maxtokens maxcompletiontokens maxoutputtokens maxnewtokens maxtokenstosample npredict "
     "numpredict ",
     "troupe sends the output cap that it holds money for; use the agent's max_tokens"},
    {" stream streamoptions background ", "troupe reads each reply and its usage as a stream"},
    {" n bestof candidatecount numgenerations numreturnsequences ",
     "each further reply is billed, and troupe holds money for one"},
    {" responseformat outputformat ", "troupe asks for the reply's form; use output_schema"},
    {" format ", "troupe asks for the reply's form; use output_schema",
     .within = " text outputconfig "},
    {" servicetier ", DEARER, " auto default flex standard standard_only on_demand "},
    {" speed ", DEARER, " standard "},
    {" latency ", DEARER, " standard ", " performanceconfig "},
    {" mode ", DEARER, " standard ", " reasoning "},
    {" inferencegeo ", DEARER, " global "},
    {" ttl ", DEARER, " 5m 30m ", " cachecontrol promptcacheoptions "},
    {" audio modalities responsemodalities imageconfig prediction ", DEARER},
    {" experimental ", DEARER, .within = " reasoning "},
    {" apikey headers extraheaders ",
     "the request is stored with the run; use the provider's api_key_env or headers_env"},
};

/* The keys of these maps are not fields of an API, so any name is harmless in them. */
#define DATA_MAPS                                                                                  \
    " metadata labels trace logitbias moderation maxprice chattemplatekwargs guidedjson "          \
    "jsonschema structuredoutputs "

static const char *plain_name(const char *key, struct arena *arena)
{
    char *plain = arena_text(arena, key);
    char *end = plain;
    for (; *key; key++)
        if (*key != '_' && *key != '-')
            *end++ = g_ascii_tolower(*key);
    *end = '\0';
    return plain;
}

static const struct rule *broken_rule(const char *parent, const char *name,
                                      const struct node *value)
{
    /* OpenRouter's share of the output cap for reasoning. */
    if (g_str_equal(parent, "reasoning") && g_str_equal(name, "maxtokens"))
        return NULL;
    for (const struct rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++)
        if (is_among(rule->names, name) && (!rule->within || is_among(rule->within, parent)) &&
            !(rule->allowed && value->kind == NODE_SCALAR && is_among(rule->allowed, value->text)))
            return rule;
    return NULL;
}

static int refuse(struct loader *loader, const struct node *field, const char *path,
                  const struct rule *rule)
{
    if (!rule->allowed)
        return loader_fail(loader, field, "request cannot set %s: %s", loader_quote(loader, path),
                           rule->why);
    return loader_fail(loader, field, "request cannot set %s to that: %s; it may be one of:%.*s",
                       loader_quote(loader, path), rule->why, (int)strlen(rule->allowed) - 1,
                       rule->allowed);
}

static int check_fields(struct loader *loader, const struct node *node, const char *parent,
                        const char *parent_path)
{
    struct arena *arena = loader->source.arena;
    EACH (child, node->children) {
        const char *name = child->key ? plain_name(child->key, arena) : parent;
        g_autofree char *path =
            g_strconcat(parent_path, *parent_path && child->key ? "." : "", child->key, NULL);
        const struct rule *rule = child->key ? broken_rule(parent, name, child) : NULL;
        if (rule)
            return refuse(loader, child, path, rule);
        /* Some gateways parse text here, which would hide its fields from these rules. */
        if (g_str_equal(name, "extrabody") && child->kind != NODE_MAP)
            return loader_fail(loader, child, "%s in request must be a map",
                               loader_quote(loader, path));
        if (!is_among(DATA_MAPS, name) && check_fields(loader, child, name, path) < 0)
            return -1;
    }
    return 0;
}

int read_request(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_map(loader, node, "{top_p: 0.9}") < 0 || check_fields(loader, node, "", "") < 0)
        return -1;
    return read_json(loader, node, slot);
}
