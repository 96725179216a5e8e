#include "common/pipeline/variables.h"

#include "common/base/each.h"
#include "common/pipeline/pipeline.h"

static struct texts names_here(bool empty, struct arena *arena)
{
    g_auto(GStrv) all = g_listenv();
    const char **names = arena_new(arena, const char *, g_strv_length(all));
    size_t count = 0;
    for (char **name = all; *name; name++)
        if (g_utf8_validate(*name, -1, NULL) && empty == (g_strcmp0(g_getenv(*name), "") <= 0))
            names[count++] = arena_text(arena, *name);
    return (struct texts){names, count};
}

struct variables variables_here(struct arena *arena)
{
    return (struct variables){names_here(false, arena), names_here(true, arena)};
}

bool variables_is_set_by_shell(const char *name)
{
    return g_strv_contains((const char *[]){"PWD", "OLDPWD", "SHLVL", "_", NULL}, name);
}

static bool contains(struct texts names, const char *wanted)
{
    EACH (name, names)
        if (g_str_equal(*name, wanted))
            return true;
    return false;
}

const char *variables_missing_key(struct texts set, const struct provider *provider)
{
    EACH (header, provider->headers_env)
        if (!contains(set, header->variable))
            return header->variable;
    const char *key = provider->api_key_env;
    return key && !contains(set, key) ? key : NULL;
}

const char *variables_missing(const struct variables *variables, const struct pipeline *pipeline,
                              enum variable_need need, struct error *why)
{
    EACH (agent, pipeline->agents) {
        for (size_t i = 0; need == NEED_TO_RUN && !agent->external && agent_model(agent, i); i++) {
            const struct provider *provider = agent_model(agent, i)->provider;
            const char *key = variables_missing_key(variables->set, provider);
            if (key) {
                error_set(why, "%s is not set, and %s needs it for the provider %s", key,
                          agent->name, provider->name);
                return key;
            }
        }
    }
    EACH (name, pipeline->expected_env) {
        if (!contains(variables->set, *name) && !contains(variables->empty, *name)) {
            error_set(why, "%s is not set, and the run's commands were started with it", *name);
            return *name;
        }
    }
    return NULL;
}
