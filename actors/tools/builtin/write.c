/* write.c - replacing a file in one step, and the write_file tool. */
#include "actors/tools/builtin/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "actors/tools/sandbox/new_repositories.h"
#include "common/base/id.h"

/* Makes the folders that are missing. */
static int open_parent(struct file_call *call)
{
    g_auto(GStrv) names = g_strsplit(file_relative(call, call->path), "/", -1);
    int fd = file_open_beneath(call->root_fd, ".", O_PATH);
    for (char **name = names; name[1] && fd >= 0; name++) {
        int next = file_open_beneath(fd, *name, O_PATH | O_DIRECTORY);
        if (next < 0 && errno == ENOENT && (mkdirat(fd, *name, 0777) == 0 || errno == EEXIST))
            next = file_open_beneath(fd, *name, O_PATH | O_DIRECTORY);
        if (next < 0)
            file_fail(call);
        close(fd);
        fd = next;
    }
    return fd;
}

static int fill(int fd, struct bytes content, const struct stat *old)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t size =
            TEMP_FAILURE_RETRY(write(fd, (const char *)content.data + done, content.size - done));
        if (size < 0)
            return -1;
        done += (size_t)size;
    }
    /* Only root may give a file away, and only root's files would lock their owner out. */
    if (old && fchown(fd, old->st_uid, old->st_gid) < 0 && errno != EPERM && errno != EINVAL)
        return -1;
    if (old && fchmod(fd, old->st_mode & 0777) < 0)
        return -1;
    return fsync(fd);
}

static int fail_changed(struct file_call *call)
{
    return error_set(&call->why,
                     "%s has changed since you last saw it, so nothing was written. Read it, and "
                     "make your change to what it holds now.",
                     call->given);
}

/* EEXIST if the name no longer holds `old`, as when a command, which takes no lock, changed it. */
static int put_in_place(int folder_fd, const char *draft, const char *name, const struct stat *old)
{
    if (!old && renameat2(folder_fd, draft, folder_fd, name, RENAME_NOREPLACE) == 0)
        return 0;
    /* A new file gets here too on a file system, such as NFS, that lacks that flag. */
    struct stat now;
    bool exists = fstatat(folder_fd, name, &now, AT_SYMLINK_NOFOLLOW) == 0;
    if (old ? exists && file_is_same_version(old, &now) : !exists)
        return renameat(folder_fd, draft, folder_fd, name);
    errno = EEXIST;
    return -1;
}

static int replace_in(struct file_call *call, int folder_fd, struct bytes content,
                      const struct stat *old)
{
    const char *name = path_name(file_relative(call, call->path));
    /* A rename ignores the file's own permissions, so they are checked here. */
    if (old && faccessat(folder_fd, name, W_OK, 0) < 0)
        return file_fail(call);

    g_autofree char *draft = g_strdup_printf(".troupe-%s", id_random().text);
    int fd = openat(folder_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (fd < 0)
        return file_fail(call);
    int result = 0;
    struct stat written;
    if (fill(fd, content, old) < 0 || fstat(fd, &written) < 0 ||
        put_in_place(folder_fd, draft, name, old) < 0) {
        result = errno == EEXIST ? fail_changed(call) : file_fail(call);
        unlinkat(folder_fd, draft, 0);
    } else if (!old || file_versions_is_current(call->tool_context->versions, call->path, old)) {
        /* The new version counts as seen only if the old one was: an edit on top of another agent's
         * change has not shown this agent that change. */
        file_versions_note(call->tool_context->versions, call->path, &written);
    }
    close(fd);
    return result;
}

int file_replace(struct file_call *call, struct bytes content, const struct stat *old)
{
    int folder_fd = open_parent(call);
    if (folder_fd < 0)
        return -1;
    int result = replace_in(call, folder_fd, content, old);
    close(folder_fd);
    return result;
}

static int create_or_overwrite(struct file_call *call, struct bytes content)
{
    struct stat status;
    if (lstat(call->path, &status) < 0)
        return file_replace(call, content, NULL);
    int fd = file_open_locked(call, &status);
    if (fd < 0)
        return -1;
    int result = file_versions_is_current(call->tool_context->versions, call->path, &status)
                     ? file_replace(call, content, &status)
                     : fail_changed(call);
    close(fd);
    return result;
}

static int write_file(struct file_call *call)
{
    const json_t *text = json_object_get(call->arguments, "content");
    struct bytes content = {json_string_value(text), json_string_length(text)};
    if (g_str_has_suffix(call->given, "/"))
        return error_set(&call->why, "%s names a folder. Name a file in it.", call->given);
    if (content.size > FILE_BYTES_MAX)
        return error_set(&call->why, "The content is over %zu MiB.", FILE_BYTES_MAX / MIB);
    int status = create_or_overwrite(call, content);
    /* A write that failed may still have made the folders on its way. */
    if (path_may_complete_repository(file_relative(call, call->path)))
        new_repositories_disable(call->scan, call->out);
    if (status < 0 || call->out->len)
        return -1;
    g_string_printf(call->out, "Wrote %zu byte%s to %s.", content.size,
                    content.size == 1 ? "" : "s", call->given);
    return 0;
}

struct tool_result run_write_file(const struct tool_context *tool_context,
                                  const struct sandbox *sandbox, const json_t *arguments,
                                  struct arena *arena)
{
    return file_call_run(write_file, ACCESS_WRITE, tool_context, sandbox, arguments, arena);
}
