/* think_tags.h - finds the reasoning that a model writes at the start of its text, as in
 * "<think>...</think>", when its server does not take that out. No I/O. */
#ifndef ACTORS_MODEL_THINK_TAGS_H
#define ACTORS_MODEL_THINK_TAGS_H
#include <glib.h>
#include <stdbool.h>

/* Start it zeroed. */
struct think_scanner {
    size_t done;         /* how much of the text has been given out or skipped */
    size_t blanks;       /* how many bytes after that are known to be white space */
    const char *closing; /* the tag that ends the open block, or NULL outside one */
    bool had_block;
    bool in_answer;
};

struct text_span {
    size_t start, length;
    bool is_reasoning;
};

/* The next stretch of a growing text whose kind is certain, or one of length 0. Until the text is
 * whole, what could be the start of a tag is held back. */
struct text_span think_scanner_next(struct think_scanner *scanner, const GString *text,
                                    bool is_whole);

/* The end of a whole text that is not reasoning. */
const char *think_tags_skip(const GString *text);
#endif
