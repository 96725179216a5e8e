/* duplex.h - a long-lived child process that reads and writes lines of text. This module does not
 * parse them. */
#ifndef ACTORS_KINDS_CLAUDE_CODE_DUPLEX_H
#define ACTORS_KINDS_CLAUDE_CODE_DUPLEX_H
#include "actors/runtime/tool_context.h"

struct duplex;

/* Runs argv with the command's env and sandbox. A missing program shows only in duplex_stop. */
struct duplex *duplex_start(const struct tool_context *tool_context, const struct command *command,
                            struct texts argv, struct error *err);

/* Queues a line, and frees it. */
void duplex_send(struct duplex *duplex, char *line);

/* Waits until the child can be read or written, or wake_fd is readable, and does that I/O. True if
 * it read more output. */
bool duplex_pump(struct duplex *duplex, int wake_fd, int wait_ms);

/* The next whole line, which is good until the next pump. */
bool duplex_next_line(struct duplex *duplex, struct bytes *line);

enum duplex_state {
    DUPLEX_RUNNING,
    DUPLEX_ENDED, /* its output has ended, though lines may be left to take */
    /* It wrote too long a line, or keeps making requests without reading the answers. */
    DUPLEX_FLOODED,
};
enum duplex_state duplex_state(const struct duplex *duplex);

struct duplex_end {
    const char *description; /* follows the program's name in a sentence, and is redacted */
    bool started;
    bool exited; /* with a status, as opposed to being killed */
};

/* Ends it and all its descendants, and frees it. */
struct duplex_end duplex_stop(struct duplex **owned, const struct secrets *secrets,
                              struct arena *arena);
#endif
