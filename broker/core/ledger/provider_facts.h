/* provider_facts.h - what is known of a provider, or of one of its models, and must outlast the
 * broker. A key has the provider's address in it, so only its digest is stored. */
#ifndef BROKER_CORE_LEDGER_PROVIDER_FACTS_H
#define BROKER_CORE_LEDGER_PROVIDER_FACTS_H
#include "broker/core/state/context.h"

/* All zero if none is stored. */
struct provider_fact provider_fact_load(struct core *core, const char *key);
void provider_fact_store(struct core *core, const char *key, const struct provider_fact *fact);
#endif
