/* publications.h - the pipelines that `troupe serve` and `troupe mcp` publish. Each file is read
 * once, at the start, so no request ever names one. */
#ifndef ACTORS_WEB_PUBLICATIONS_H
#define ACTORS_WEB_PUBLICATIONS_H
#include "actors/web/webhook_signature.h"
#include "common/base/json.h"
#include "common/protocol/types.h"

struct publication {
    const struct pipeline *pipeline;
    const char *workspace;
    /* The pipeline for a conversation; or NULL, and then the reason that there can be none. */
    const struct pipeline *conversation;
    const char *why_no_conversation;
    const struct webhook_key *webhook; /* or NULL */
};

struct publications LIST_OF(struct publication);

/* `files` ends with NULL. With `has_webhooks`, it fails unless every webhook's secret is set. The
 * secrets are removed from the environment in either case, so that no worker inherits them. */
int publications_load(struct publications *publications, char *const *files, bool has_webhooks,
                      struct arena *arena, struct error *err);
/* NULL if there is none of that name. */
const struct publication *publications_find(struct publications publications, const char *name);

/* The JSON Schema of an object that holds the pipeline's inputs. Caller owns it. */
json_t *publication_input_schema(const struct publication *publication);
#endif
