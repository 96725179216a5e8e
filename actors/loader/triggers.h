/* triggers.h - the `triggers` of a pipeline file. */
#ifndef ACTORS_LOADER_TRIGGERS_H
#define ACTORS_LOADER_TRIGGERS_H
#include "actors/loader/map_keys.h"

key_reader read_triggers; /* const struct triggers * */
/* What can be checked only once the rest of the file has been read. */
int triggers_check(struct loader *loader, const struct pipeline *pipeline);
#endif
