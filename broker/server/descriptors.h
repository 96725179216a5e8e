/* descriptors.h - divides up the broker's limit on open files. */
#ifndef BROKER_SERVER_DESCRIPTORS_H
#define BROKER_SERVER_DESCRIPTORS_H
#include <stddef.h>

#include "common/base/error.h"

/* Raises the limit as far as it goes, and says how many actors it has room for. Fails if it is too
 * low to serve anyone. Call it before any socket is bound. */
int descriptors_claim(size_t *actors_max, struct error *err);
#endif
