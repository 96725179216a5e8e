/* shell_category.h - reduces a shell command to what it asks for, so that two spellings of one
 * command compare equal. Caller frees. */
#ifndef ACTORS_KINDS_AGENT_GUARD_SHELL_CATEGORY_H
#define ACTORS_KINDS_AGENT_GUARD_SHELL_CATEGORY_H

/* Drops flags, quotes and what follows "||", and treats all search programs as grep. */
char *shell_category(const char *command);

/* With no leading "./" and no trailing slash. */
char *path_category(const char *path);
#endif
