/* expand.h - ${VAR} and ${VAR:-default}, for models and URLs. */
#ifndef ACTORS_LOADER_EXPAND_H
#define ACTORS_LOADER_EXPAND_H
#include "actors/loader/map_keys.h"

/* Reads a const char *, with its variables expanded. The result is journaled, so this refuses the
 * variables in loader->secrets, which must be complete by now. */
key_reader read_expanded;
#endif
