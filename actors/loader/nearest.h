/* nearest.h - finds what a mistyped word was meant to be. Offer each valid word, then ask. */
#ifndef ACTORS_LOADER_NEAREST_H
#define ACTORS_LOADER_NEAREST_H
#include "common/base/arena.h"

#define NEAREST_LISTED_MAX 16

/* Set `word` and zero the rest. It borrows every word. */
struct nearest {
    const char *word;
    const char *best;
    size_t distance;
    const char *listed[NEAREST_LISTED_MAX + 1];
    size_t count;
};

void nearest_offer(struct nearest *nearest, const char *valid);

/* The remedy for an error: the nearest word, and all of them when none is close. */
const char *nearest_advice(const struct nearest *nearest, struct arena *arena);
#endif
