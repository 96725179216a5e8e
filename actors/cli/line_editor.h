/* line_editor.h - lines from the person at the terminal, with editing and history, while other
 * things go on. From a pipe or a file, plain lines. */
#ifndef ACTORS_CLI_LINE_EDITOR_H
#define ACTORS_CLI_LINE_EDITOR_H
#include <stdbool.h>

#include <glib.h>

enum editor_event {
    EDITOR_KEY,     /* standard input is readable */
    EDITOR_DISCARD, /* forget what has been typed */
    EDITOR_SUSPEND, /* the terminal is needed; what has been typed comes back with the next read */
};

/* Sleeps until one of those. */
typedef enum editor_event editor_waiter(void *context);

typedef struct line_editor LineEditor;

struct line_editor *line_editor_create(const char *history_path, editor_waiter *wait,
                                       void *context);
void line_editor_destroy(struct line_editor *editor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineEditor, line_editor_destroy)

bool line_editor_is_interactive(const struct line_editor *editor);
/* The next line, which need not be UTF-8. Caller frees. NULL at the end of input, or for the reason
 * that line_editor_last_event then gives. */
char *line_editor_read(struct line_editor *editor);
enum editor_event line_editor_last_event(const struct line_editor *editor);
#endif
