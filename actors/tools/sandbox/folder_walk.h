/* folder_walk.h - visits a tree of any size, within limits, and never follows a symbolic link. */
#ifndef ACTORS_TOOLS_SANDBOX_FOLDER_WALK_H
#define ACTORS_TOOLS_SANDBOX_FOLDER_WALK_H
#include <dirent.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/wait_hook.h"

#define WALK_ENTRIES_MAX 5000000
#define WALK_DEPTH_MAX 128
/* Leaves room for one more name, and for what bubblewrap puts before a path. */
#define WALK_PATH_BYTES_MAX 3500

/* Bounds long work that never sleeps, such as a walk: by a deadline, and by polling the wait hook
 * now and then. */
struct time_limit {
    const struct wait_hook *wait_hook;
    int64_t deadline_ms; /* monotonic */
    int64_t poll_at_ms;
    enum { TIME_LIMIT_NOT_REACHED, TIME_LIMIT_PASSED, TIME_LIMIT_ABANDONED } state;
};

/* Cheap enough to ask for every line or file. Once false, always false. */
bool time_limit_allows(struct time_limit *time_limit);

/* Good only during the visit. */
struct walk_entry {
    int folder_fd;
    const char *name, *path;
    unsigned char type; /* DT_REG, DT_DIR and so on; never DT_UNKNOWN */
    int depth;          /* 1 for what is in the top folder */
};

enum walk_action { WALK_ENTER, WALK_PASS, WALK_STOP };

struct walk {
    enum walk_action (*visit)(void *context, const struct walk_entry *entry);
    /* Optional. Told of a folder that was to be entered, but is unreadable or too deep. */
    void (*unreadable)(void *context, const char *path);
    void *context;
    struct time_limit *time_limit;
    bool sorted;
    size_t entries_max; /* 0 for WALK_ENTRIES_MAX */
    /* Optional. Told of each folder just before it is listed. */
    void (*entered)(void *context, int fd, const char *path);
    size_t entries; /* seen so far */
};

/* `fd` is the folder at `path`, and is closed. False unless the whole tree was visited. */
bool walk_at(struct walk *walk, int fd, const char *path);
/* The same for a resolved path. One that is not a folder has nothing in it. */
bool walk_path(struct walk *walk, const char *path);
#endif
