/* counter.h - counts how often each text has been seen. It is a hash table in a temporary file, so
 * that finding a repeated id among millions takes no memory. */
#ifndef ACTORS_TABLE_COUNTER_H
#define ACTORS_TABLE_COUNTER_H
#include <stdint.h>

#include "common/base/error.h"

typedef struct counter Counter;

struct sightings {
    uint64_t count;
    uint64_t first_line;
};

/* For at most that many different texts. */
struct counter *counter_create(uint64_t texts_max, struct error *err);
void counter_destroy(struct counter *counter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counter, counter_destroy)

/* Adds one sighting, and gives those that came before it. */
int counter_add(struct counter *counter, const char *text, uint64_t line, struct sightings *earlier,
                struct error *err);
#endif
