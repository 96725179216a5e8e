#include "broker/core/ledger/provider_facts.h"

#include "common/base/sha256.h"

struct provider_fact provider_fact_load(struct core *core, const char *key)
{
    g_autoptr(Arena) arena = arena_create();
    struct provider_fact fact = {0};
    core_get_fact(core, FACT_PROVIDER, sha256_of_text(key).text, provider_fact_shape(), &fact,
                  arena);
    return fact;
}

void provider_fact_store(struct core *core, const char *key, const struct provider_fact *fact)
{
    core_put_fact(core, FACT_PROVIDER, sha256_of_text(key).text, NULL, provider_fact_shape(), fact);
}
