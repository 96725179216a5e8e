/* endpoint.h - the URL and the authentication headers of a provider's requests. */
#ifndef ACTORS_MODEL_ENDPOINT_H
#define ACTORS_MODEL_ENDPOINT_H
#include "actors/net/http.h"
#include "common/protocol/types.h"

const char *endpoint_url(const struct provider *provider, struct arena *arena);

/* Reads the key and the other headers' values from the environment. An error names the variable,
 * never its value. */
int endpoint_headers(const struct provider *provider, struct http_header_list *headers,
                     struct arena *arena, struct error *err);
/* The same, with the version of the API that this model needs, and any key from its command. */
int endpoint_model_headers(const struct model *model, const char *key,
                           struct http_header_list *headers, struct arena *arena,
                           struct error *err);

/* A clause that says what looks wrong with the key in that variable, without quoting it; or "". */
const char *endpoint_key_flaw(const char *variable);
#endif
