/* duplex.h - a child that lives long, and exchanges lines. It does not look into them. */
#ifndef ACTORS_KINDS_CLAUDE_CODE_DUPLEX_H
#define ACTORS_KINDS_CLAUDE_CODE_DUPLEX_H
#include "actors/runtime/tool_context.h"

struct duplex;

/* Runs argv with the command's env and sandbox. A missing program shows only in duplex_stop. */
struct duplex *duplex_start(const struct tool_context *tool_context, const struct command *command,
                            struct texts argv, struct error *err);

/* Queues a line, and frees it. */
void duplex_send(struct duplex *duplex, char *line);

/* Sleeps once, until there is something to move or wake_fd is readable, and moves it. True if
 * there was more output. */
bool duplex_pump(struct duplex *duplex, int wake_fd, int wait_ms);

/* The next whole line, which is good until the next pump. */
bool duplex_next_line(struct duplex *duplex, struct bytes *line);

enum duplex_state {
    DUPLEX_RUNNING,
    DUPLEX_ENDED,   /* it will say no more, though lines may be left to take */
    DUPLEX_FLOODED, /* it wrote too long a line, or asks much more than it reads */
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
