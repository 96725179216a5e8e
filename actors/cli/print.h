/* print.h - all that the command line writes goes through here, so that no control character from
 * a model, a tool or a file reaches a terminal. */
#ifndef ACTORS_CLI_PRINT_H
#define ACTORS_CLI_PRINT_H
#include <stdio.h>

#include "common/protocol/shape_json.h"
#include "common/protocol/types.h"

enum style { PLAIN, BOLD, DIM, GREEN, RED };

bool is_terminal(FILE *stream);

/* Escaped only for a terminal: a file or a pipe gets the text as it is. If standard output cannot
 * be written, the process exits. */
void print(FILE *stream, enum style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* With a newline after it, unless it ends with one. */
void print_block(FILE *stream, const char *text);
/* One line on standard output. Takes the value. */
void print_json(json_t *value);

void print_json_list(const struct shape *shape, const void *items, size_t count);
/* The same for a run's result, in which even an empty conversation is listed. */
void print_result_json(const struct result *result);

/* One line on standard error. Returns `status`. */
int complain(int status, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Clears the line that the cursor is on, for a progress bar. */
void print_erase_line(FILE *stream);
size_t terminal_columns(FILE *stream);

/* The text on one line, cut to `columns` with an ellipsis. In the arena. */
const char *one_line(const char *text, size_t columns, struct arena *arena);
size_t text_columns(const char *text);
#endif
