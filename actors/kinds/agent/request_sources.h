/* request_sources.h - stores the parts of a request that the journal has no other record of, so
 * that the request can be built again. An ordinary step of an agent has none. */
#ifndef ACTORS_KINDS_AGENT_REQUEST_SOURCES_H
#define ACTORS_KINDS_AGENT_REQUEST_SOURCES_H
#include "actors/model/prompt.h"
#include "actors/runtime/lease.h"

/* Call it once for a lease, before its first model call. */
int request_sources_store_servers(struct lease *lease, const struct server_listing *listing,
                                  struct error *err);

/* Sets the reservation's sources, in the arena. An external participant's requests are its own, and
 * have none. */
int request_sources_describe(struct lease *lease, const struct prompt *prompt,
                             struct reservation *reservation, struct arena *arena,
                             struct error *err);
#endif
