/* pasted_text.h - the flaws that a file picks up when it is copied from a chat or a web page. */
#ifndef ACTORS_LOADER_PASTED_TEXT_H
#define ACTORS_LOADER_PASTED_TEXT_H
#include <stdbool.h>
#include <stddef.h>

/* For an error on *line: a flaw there or on a neighbouring line, with its remedy, and *line set to
 * that line; or NULL. Caller frees. */
char *pasted_text_flaw(const char *text, size_t *line);

/* A single word with an odd space at either end, which YAML would keep as part of it. */
bool pasted_text_has_odd_edge(const char *word);
#endif
