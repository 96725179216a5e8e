/* coercion.h - reads a tool's arguments by its schema, for models that write "5" for 5. No I/O. */
#ifndef ACTORS_KINDS_AGENT_COERCION_H
#define ACTORS_KINDS_AGENT_COERCION_H
#include "common/base/arena.h"

/* Where the schema allows no string, a string that holds JSON of an allowed type becomes that
 * value. Where it allows no null, an optional member that is null is left out. Returns `arguments`
 * itself if nothing changes, and otherwise new text in the arena. Both are JSON text. */
const char *coerce_arguments(const char *arguments, const char *schema, struct arena *arena);
#endif
