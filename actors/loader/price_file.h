/* price_file.h - a model's rates on a day, from the data.json of genai-prices. */
#ifndef ACTORS_LOADER_PRICE_FILE_H
#define ACTORS_LOADER_PRICE_FILE_H
#include <jansson.h>

#include "actors/loader/source.h"
#include "common/protocol/types.h"

/* In a rate, a price that the source does not state. */
#define PRICE_UNSTATED (-1)

struct price_query {
    const struct provider *provider;
    const char *model;
    const char *day; /* YYYY-MM-DD in UTC, so that days compare as text */
};

/* Gives the unstated cache prices their defaults. */
void rate_complete(struct rate *rate, const struct provider *provider);

/* Caller owns the result. */
json_t *price_file_parse(struct source *source);
/* Fails if a part of the file that the query leads to is malformed. */
int price_file_find(const struct source *source, const json_t *file,
                    const struct price_query *query, struct rate_list *rates);
#endif
