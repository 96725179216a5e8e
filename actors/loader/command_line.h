/* command_line.h - reads the command lines of a pipeline file, as far as that can be done without
 * running them. */
#ifndef ACTORS_LOADER_COMMAND_LINE_H
#define ACTORS_LOADER_COMMAND_LINE_H
#include "common/protocol/shape.h"

/* Whether the name is in the list, which has a space on both sides of every name. */
bool is_among(const char *list, const char *name);
/* The same for a program's path, ignoring its folder and any version number. */
bool is_program_among(const char *list, const char *program);
const char *file_name(const char *path);

bool is_shell(const char *program);
/* Whether a shell takes the next word as commands: -c, -ec and so on. */
bool is_shell_text_option(const char *word);

/* Visits the words of each simple command in a shell's text, which last only for that visit.
 * `nesting` starts at 0, and bounds the depth when a visit calls this again. */
void shell_text_visit(const char *text, int *nesting, void (*visit)(void *, struct texts),
                      void *context);
#endif
