/* shell_words.h - splits a bash command line into simple commands, for the few forms whose meaning
 * is certain: quoted words, joined by ; && || | and newlines. No I/O. */
#ifndef COMMON_PIPELINE_SHELL_WORDS_H
#define COMMON_PIPELINE_SHELL_WORDS_H
#include <stdbool.h>

#include "common/base/arena.h"

struct shell_word {
    const char *text; /* without its quotes */
    bool expands;     /* it has a bare * ? [ { or ~, so bash may turn it into any other words */
    bool assigns;     /* NAME=VALUE, before the program */
};

struct shell_command {
    const struct shell_word *items; /* at least one */
    size_t count;
};

struct shell_line {
    const struct shell_command *items;
    size_t count;
    /* False if the line has any other syntax, such as a substitution, a redirection or a loop.
     * The commands are then only those that came before it. */
    bool is_understood;
};

struct shell_line shell_line_parse(const char *text, struct arena *arena);

/* For stepping through a line that may have any syntax. `quote` is the one that is open at this
 * character, or 0, and is kept up to date. Returns the next character that is not escaped. */
const char *shell_next_character(const char *at, char *quote);
#endif
