/* bubblewrap.h - finds bubblewrap, and explains its failures. */
#ifndef ACTORS_TOOLS_SANDBOX_BUBBLEWRAP_H
#define ACTORS_TOOLS_SANDBOX_BUBBLEWRAP_H
#include "common/base/error.h"

/* Looks only where the system keeps programs. A folder on PATH may be one that a model can write
 * to, in this run or in another. NULL if it is not installed. */
const char *bubblewrap_find(struct error *err);

/* Says why it did not start a command, and the remedy, from what it printed. */
void bubblewrap_explain(const char *complaint, struct error *err);
#endif
