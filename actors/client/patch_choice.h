/* patch_choice.h - finds the patch of a run that a person has named. */
#ifndef ACTORS_CLIENT_PATCH_CHOICE_H
#define ACTORS_CLIENT_PATCH_CHOICE_H
#include "common/protocol/types.h"

/* With a NULL name, it is the only patch that is not nested in another. *label is set to its name,
 * with its number if it has one. NULL on failure. */
const struct patch *patch_choose(const struct result *result, const char *name, const char **label,
                                 struct arena *arena, struct error *err);
#endif
