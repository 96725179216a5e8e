/* chat_shortcuts.h - a chat stream has a chunk for each token, and parsing them is most of what a
 * call costs. These spare the parser what cannot change the reply. */
#ifndef ACTORS_MODEL_CHAT_SHORTCUTS_H
#define ACTORS_MODEL_CHAT_SHORTCUTS_H
#include <glib.h>
#include <jansson.h>

/* Past the chunk's id, model and date, if only such plain values come before "choices". */
char *chat_skip_envelope(char *chunk);

/* An earlier chunk that had text and nothing else to add, without that text. */
struct chunk_template {
    GString *rest; /* empty until there has been one */
    size_t gap;    /* where the text was */
};

/* Keeps the chunk, if it is of that kind. `parsed` is its value. */
void chunk_template_learn(struct chunk_template *chunk_template, const char *chunk, size_t size,
                          json_t *parsed);
/* The text of a chunk that differs from the template only by plain text, ended in place; or NULL.
 */
const char *chunk_template_match(const struct chunk_template *chunk_template, char *chunk,
                                 size_t size);
#endif
