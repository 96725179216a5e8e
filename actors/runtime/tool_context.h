/* tool_context.h - what every kind of tool is given, and gives back. */
#ifndef ACTORS_RUNTIME_TOOL_CONTEXT_H
#define ACTORS_RUNTIME_TOOL_CONTEXT_H
#include "actors/runtime/child/secrets.h"
#include "common/base/limits.h"
#include "common/base/wait_hook.h"
#include "common/media/media.h"
#include "common/pipeline/builtin_tools.h"
#include "common/protocol/types.h"

struct server_question;

/* A way to put an MCP server's question to a person. */
struct asker {
    /* Waits for as long as it takes. The verdict is VERDICT_NONE if no answer will come. *values is
     * the filled form as JSON, or NULL, and lasts as long as the call. */
    enum verdict (*ask)(void *context, const struct server_question *question, const char **values);
    void *context;
};

/* Where a participant works. Every path is absolute, but a protected one may start from the
 * workspace. */
struct tool_context {
    const char *workspace;
    const char *state_directory;
    const char *key_file;   /* the worker's, or NULL */
    struct texts protected; /* the pipeline file, and the files that it names as commands */
    const char *guardian;
    int keep_fd; /* the worker's lock, for the guardian to hold; or -1 */
    const struct secrets *secrets;
    const struct wait_hook *wait_hook;
    int64_t deadline_ms;            /* of the turn, monotonic */
    struct file_versions *versions; /* what the agent has seen in this turn, or NULL */
    const struct asker *asker;      /* NULL where nobody can be asked */
    const char *tmp_folder;         /* the /tmp that lasts for this turn, or NULL */
};

enum tool_end {
    TOOL_SUCCEEDED,
    TOOL_FAILED,
    TOOL_ABANDONED, /* the wait hook or the turn's deadline ended it; it may have had effects */
    TOOL_UNKNOWN,   /* it was sent and no answer came; it may have had effects */
};

struct tool_result {
    enum tool_end end;
    const char *text; /* for the model: valid, redacted and capped. In the caller's arena */
    struct media_file_list files; /* images and PDFs, in that arena too */
};
#endif
