#include "actors/tools/builtin/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/clock.h"

#define LOCK_PAUSE_US 2000

const char *file_relative(const struct file_call *call, const char *path)
{
    const char *rest = path + strlen(call->root);
    return *rest ? rest + 1 : ".";
}

int file_open_beneath(int folder_fd, const char *path, int flags)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    return (int)syscall(SYS_openat2, folder_fd, path, &how, sizeof how);
}

int file_fail(struct file_call *call)
{
    if (errno == ENOENT)
        return error_set(&call->why, "%s does not exist. Use list_files to see what does.",
                         call->given);
    return error_set_errno(&call->why, "%s", call->given);
}

int file_fail_irregular(struct file_call *call, const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return error_set(&call->why, "%s is a folder. Name a file; list_files shows what is in it.",
                         call->given);
    return error_set(&call->why, "%s is a pipe, socket or device, not a file.", call->given);
}

int file_apply_mask(const struct file_call *call, int fd)
{
    struct stat status;
    GBytes *mask = fd >= 0 && fstat(fd, &status) == 0 ? scan_mask(call->scan, &status) : NULL;
    if (!mask)
        return fd;
    close(fd);
    size_t size = 0;
    const void *bytes = g_bytes_get_data(mask, &size);
    fd = memfd_create("mask", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, bytes, size, 0) == (ssize_t)size)
        return fd;
    close(fd);
    return -1;
}

int file_open(struct file_call *call, struct stat *status)
{
    /* Looked at first, because merely opening a device or a pipe can have effects. */
    if (lstat(call->path, status) == 0 && !S_ISREG(status->st_mode))
        return file_fail_irregular(call, status);
    int fd = file_open_beneath(call->root_fd, file_relative(call, call->path),
                               O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return file_fail(call);
    if (fstat(fd, status) < 0 || !S_ISREG(status->st_mode)) {
        close(fd);
        return file_fail_irregular(call, status);
    }
    fd = file_apply_mask(call, fd);
    return fd < 0 ? file_fail(call) : fd;
}

int file_open_locked(struct file_call *call, struct stat *status)
{
    while (time_limit_allows(&call->time_limit)) {
        int fd = file_open(call, status);
        if (fd < 0)
            return -1;
        /* Where the file system has no locks, the check in file_replace is the only guard. */
        bool is_busy = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
        /* The last holder of the lock may have put another file in its place. */
        struct stat named;
        if (!is_busy && lstat(call->path, &named) == 0 && file_is_same_version(status, &named))
            return fd;
        close(fd);
        g_usleep(LOCK_PAUSE_US);
    }
    return error_set(&call->why, "Another program is using %s. Nothing was changed.", call->given);
}

/* Commands name such a file as /tmp/NAME, or by its real path when they are not confined. */
static bool locate_in_tmp(struct file_call *call)
{
    const char *folder = call->tool_context->tmp_folder;
    struct arena *arena = call->scan->arena;
    if (!folder || !(path_holds(folder, call->given) || path_holds("/tmp", call->given)))
        return false;
    const char *name = call->given + strlen(path_holds(folder, call->given) ? folder : "/tmp");
    const char *root = path_resolve(folder, arena).end;
    const char *path = root ? path_resolve(path_join(root, name, arena), arena).end : NULL;
    if (!path || !path_holds(root, path) || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    call->root = root;
    call->path = path;
    return true;
}

static int locate(struct file_call *call, enum access needed)
{
    const struct scan *scan = call->scan;
    if (strlen(call->given) >= PATH_MAX)
        return error_set(&call->why, "The path is longer than any file's can be.");
    const char *start = g_path_is_absolute(call->given) ? "/" : scan->workspace;
    call->path = path_resolve(path_join(start, call->given, scan->arena), scan->arena).end;
    if (!call->path)
        return error_set(&call->why, "%s is a loop of symbolic links.", call->given);
    call->root = scan->workspace;
    if (needed == ACCESS_READ && !path_holds(scan->workspace, call->path) && locate_in_tmp(call))
        return 0;
    if (!path_holds(scan->workspace, call->path) || path_holds("~", call->given))
        return error_set(&call->why,
                         "%s is outside the workspace. Use a path inside it, such as src/main.c.",
                         call->given);

    bool is_folder = g_file_test(call->path, G_FILE_TEST_IS_DIR);
    enum access access = policy_access(scan->policy, call->path, is_folder);
    struct stat status;
    GBytes *mask = lstat(call->path, &status) == 0 ? scan_mask(scan, &status) : NULL;
    if (access == ACCESS_HIDDEN || (mask && g_bytes_get_size(mask) == 0))
        return error_set(&call->why, "%s is hidden, as it may hold secrets. Go on without it.",
                         call->given);
    if (access >= needed)
        return 0;
    if (mask)
        return error_set(&call->why,
                         "%s is read-only, as it holds credentials that you are not shown. Say "
                         "what should change instead.",
                         call->given);
    bool is_protected = policy_ceiling(scan->policy, call->path, is_folder) != ACCESS_WRITE;
    return error_set(&call->why, "%s is read-only: %s. Say what should change instead.",
                     call->given,
                     is_protected ? "git's own files, the pipeline and its commands are protected"
                                  : "this agent may not write there");
}

static int prepare(struct file_call *call, const struct sandbox *sandbox, enum access needed)
{
    call->scan = scan_create(call->tool_context, sandbox, &call->time_limit, &call->why);
    if (!call->scan || locate(call, needed) < 0)
        return -1;
    call->root_fd = open(call->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return call->root_fd < 0 ? file_fail(call) : 0;
}

struct tool_result file_call_run(int (*tool)(struct file_call *), enum access needed,
                                 const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, const json_t *arguments,
                                 struct arena *arena)
{
    g_autoptr(GString) out = g_string_new(NULL);
    int64_t deadline_ms = clock_monotonic_ms() + FILE_TOOL_S_MAX * 1000;
    struct file_call call = {
        .tool_context = tool_context,
        .arguments = arguments,
        .time_limit = {tool_context->wait_hook, MIN(deadline_ms, tool_context->deadline_ms)},
        .root_fd = -1,
        .given = text_argument(arguments, "path", "."),
        .out = out,
        .arena = arena,
    };
    bool failed = prepare(&call, sandbox, needed) < 0 || tool(&call) < 0;
    if (call.root_fd >= 0)
        close(call.root_fd);
    scan_destroy(call.scan);

    if (call.time_limit.state == TIME_LIMIT_ABANDONED ||
        (call.time_limit.state == TIME_LIMIT_PASSED && tool_context->deadline_ms <= deadline_ms))
        return (struct tool_result){TOOL_ABANDONED, "The call was interrupted."};
    struct tool_result result =
        result_of(tool_context, failed ? TOOL_FAILED : TOOL_SUCCEEDED,
                  *call.why.text && failed ? call.why.text : out->str, arena);
    result.files = call.files;
    return result;
}
