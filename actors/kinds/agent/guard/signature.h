/* signature.h - the two ways in which one action can be the same as another. Caller frees. */
#ifndef ACTORS_KINDS_AGENT_GUARD_SIGNATURE_H
#define ACTORS_KINDS_AGENT_GUARD_SIGNATURE_H
#include <stdbool.h>

/* Key order and spacing do not matter. Text that is not JSON is taken as it is. */
char *action_signature(const char *tool, const char *arguments_text);

/* Like the signature, but it ignores how a path is spelled, a search's options and a command's
 * flags. */
char *action_category(const char *tool, const char *arguments_text);

/* Whether the action lets time pass: a command with a sleep in it, or a tool named for waiting. */
bool signature_waits(const char *signature);

bool category_is_search(const char *category);
#endif
