/* chat_shortcuts.h - a chat stream has a chunk for each token, and parsing them is most of what a
 * call costs. These spare the parser what cannot change the reply. */
#ifndef ACTORS_MODEL_CHAT_SHORTCUTS_H
#define ACTORS_MODEL_CHAT_SHORTCUTS_H
#include <glib.h>
#include <jansson.h>

/* Skips the chunk's id, model and date, if only such plain values come before "choices". It changes
 * the chunk so that the rest is still a JSON object. */
char *chat_skip_envelope(char *chunk);

/* Most chunks differ from each other only in their text. This is such a chunk with its text cut
 * out, so that the next can be matched without parsing. */
struct chunk_template {
    GString *rest; /* empty until there has been one */
    size_t gap;    /* where the text was */
};

/* Keeps the chunk, if it is of that kind. `parsed` is its value. */
void chunk_template_learn(struct chunk_template *chunk_template, const char *chunk, size_t size,
                          json_t *parsed);
/* If the chunk is the template with unescaped text in the gap, ends that text with a NUL and
 * returns it. Otherwise NULL. */
const char *chunk_template_match(const struct chunk_template *chunk_template, char *chunk,
                                 size_t size);
#endif
