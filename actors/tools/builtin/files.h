/* files.h - how the file tools reach a file.
 *
 * A path is resolved, and the policy decides on where it leads. That place is then opened from the
 * workspace with every symbolic link forbidden, so a change in between makes the open fail. */
#ifndef ACTORS_TOOLS_BUILTIN_FILES_H
#define ACTORS_TOOLS_BUILTIN_FILES_H
#include "actors/tools/builtin/implementations.h"
#include "actors/tools/builtin/versions.h"
#include "actors/tools/sandbox/scan.h"

/* The time limit of one call. */
#define FILE_TOOL_S_MAX 30
/* For a file that is written or edited. */
#define FILE_BYTES_MAX (16 * MIB)

struct file_call {
    const struct tool_context *tool_context;
    const json_t *arguments;
    struct scan *scan;
    struct time_limit time_limit;
    const char *root; /* the workspace; or the turn's /tmp, to read a file there */
    int root_fd;
    const char *given; /* the path as the model wrote it */
    const char *path;  /* resolved: inside the root, and allowed */
    GString *out;
    struct error why;    /* when the tool returns -1; a longer reason goes in `out` instead */
    struct arena *arena; /* of the result */
    struct media_file_list files; /* for the result */
};

/* Calls the tool if the policy gives that much access to the argument "path". */
struct tool_result file_call_run(int (*tool)(struct file_call *), enum access needed,
                                 const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, const json_t *arguments,
                                 struct arena *arena);

/* A resolved path, from the root. */
const char *file_relative(const struct file_call *call, const char *path);

/* openat, for a path with no symbolic link that stays beneath the folder. */
int file_open_beneath(int folder_fd, const char *path, int flags);

/* Takes ownership of the descriptor. If the file's credentials are masked, returns a descriptor for
 * the masked copy instead. -1 on failure. */
int file_apply_mask(const struct file_call *call, int fd);

/* Opens the call's path for reading, if it is a regular file. */
int file_open(struct file_call *call, struct stat *status);

/* The same, once no other call is changing the file. Others wait until the descriptor is closed. */
int file_open_locked(struct file_call *call, struct stat *status);

/* Replaces the file's content atomically, and keeps its mode. `old` is from file_open_locked, or
 * NULL for a new file. Fails if the file has changed since. */
int file_replace(struct file_call *call, struct bytes content, const struct stat *old);

/* Each sets call->why and returns -1: from errno, and for what is not a regular file. */
int file_fail(struct file_call *call);
int file_fail_irregular(struct file_call *call, const struct stat *status);
#endif
