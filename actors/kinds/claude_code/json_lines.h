/* json_lines.h - the JSON lines that Claude Code reads and writes in duplex mode. No I/O. */
#ifndef ACTORS_KINDS_CLAUDE_CODE_JSON_LINES_H
#define ACTORS_KINDS_CLAUDE_CODE_JSON_LINES_H
#include <jansson.h>

#include "common/base/limits.h"
#include "common/protocol/types.h"

/* The longest line that Claude Code may write. A tool's result can hold an image, twice. */
#define LINE_BYTES_MAX (32 * MIB)
/* An id or a tool's name. A longer one counts as missing. */
#define LINE_NAME_BYTES_MAX 256

enum line_kind {
    LINE_UNKNOWN,
    LINE_INIT,       /* a turn begins; `id` is the session's */
    LINE_TEXT_START, /* of a block of the reply */
    LINE_TEXT,
    LINE_CALLS,         /* the model has written them; none has run yet */
    LINE_RESULTS,       /* of calls */
    LINE_PERMISSION,    /* request `id` asks permission for one call */
    LINE_OTHER_REQUEST, /* any other request, which still needs an answer */
    LINE_WITHDRAWAL,    /* of request `id` */
    LINE_END,           /* of the turn */
};

/* A call has a tool and an input. A result has an output. */
struct line_call {
    const char *id, *tool, *output;
    json_t *input;
    bool is_error;
};

struct line_end {
    enum finish finish;
    const char *text;  /* the reply, or for a failure its cause */
    bool lost_session; /* it could not find the session to resume */
    /* This turn's tokens. It has the cost only if the line gives this turn's separately. */
    struct usage usage;
    struct maybe_int sum_nanousd; /* a running total, from a start that the line does not give */
};

struct line {
    enum line_kind kind;
    const char *id, *text;
    struct line_call *calls;
    size_t call_count;
    struct line_end end;
    json_t *source;
    struct arena *arena;
};

/* Takes any bytes. What the line points to is good until line_clear. */
struct line line_decode(struct bytes bytes);
void line_clear(struct line *line);

/* Each is one line, with its newline. Caller frees. */
char *line_prompt(const char *text);
char *line_interrupt(void);
char *line_allow(const char *request_id, json_t *input);
char *line_deny(const char *request_id, const char *why);
char *line_unsupported(const char *request_id);
#endif
