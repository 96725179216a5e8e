#include "actors/client/variables.h"

#include "common/pipeline/pipeline.h"

static int check_variable(const struct agent *agent, const struct provider *provider,
                          const char *variable, struct error *err)
{
    const char *value = variable ? g_getenv(variable) : NULL;
    if (!variable || (value && *value))
        return 0;
    return error_set(err, "%s is not set, and %s needs it for the provider %s; export %s=...",
                     variable, agent->name, provider->name, variable);
}

static int check_agent_keys(const struct agent *agent, struct error *err)
{
    for (size_t i = 0; !agent->external && agent_model(agent, i); i++) {
        const struct provider *provider = agent_model(agent, i)->provider;
        EACH (header, provider->headers_env)
            if (check_variable(agent, provider, header->variable, err) < 0)
                return -1;
        if (check_variable(agent, provider, provider->api_key_env, err) < 0)
            return -1;
    }
    return 0;
}

int variables_check_commands(const struct pipeline *pipeline, struct error *err)
{
    EACH (name, pipeline->expected_env)
        if (!g_getenv(*name))
            return error_set(
                err, "%s is not set, and the run's commands were started with it; export %s=...",
                *name, *name);
    return 0;
}

int variables_check(const struct pipeline *pipeline, struct error *err)
{
    EACH (agent, pipeline->agents)
        if (check_agent_keys(agent, err) < 0)
            return -1;
    return variables_check_commands(pipeline, err);
}
