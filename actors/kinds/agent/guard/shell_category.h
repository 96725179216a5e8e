/* shell_category.h - a shell command with its noise taken out. Caller frees. */
#ifndef ACTORS_KINDS_AGENT_GUARD_SHELL_CATEGORY_H
#define ACTORS_KINDS_AGENT_GUARD_SHELL_CATEGORY_H

/* Flags, quotes and fallbacks go, and the search programs count as one. */
char *shell_category(const char *command);

/* With no leading "./" and no trailing slash. */
char *path_category(const char *path);
#endif
