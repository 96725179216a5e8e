/* write.c - replacing a file in one step, and the write_file tool. */
#include "actors/tools/builtin/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/id.h"

/* Makes the folders that are missing. */
static int open_parent(struct file_call *call)
{
    g_auto(GStrv) names = g_strsplit(file_relative(call, call->path), "/", -1);
    int fd = file_open_beneath(call->workspace_fd, ".", O_PATH);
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

static int replace_in(struct file_call *call, int folder_fd, struct bytes content)
{
    const char *name = path_name(file_relative(call, call->path));
    struct stat old;
    bool exists = fstatat(folder_fd, name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return file_fail_irregular(call, &old);
    /* A rename would not ask. */
    if (exists && faccessat(folder_fd, name, W_OK, 0) < 0)
        return file_fail(call);

    g_autofree char *draft = g_strdup_printf(".troupe-%s", id_random().text);
    int fd =
        openat(folder_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (fd < 0)
        return file_fail(call);
    int result = 0;
    if (fill(fd, content, exists ? &old : NULL) < 0 ||
        renameat(folder_fd, draft, folder_fd, name) < 0) {
        result = file_fail(call);
        unlinkat(folder_fd, draft, 0);
    }
    close(fd);
    return result;
}

int file_replace(struct file_call *call, struct bytes content)
{
    int folder_fd = open_parent(call);
    if (folder_fd < 0)
        return -1;
    int result = replace_in(call, folder_fd, content);
    close(folder_fd);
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
    if (file_replace(call, content) < 0)
        return -1;
    g_string_printf(call->out, "Wrote %zu byte%s to %s.", content.size,
                    content.size == 1 ? "" : "s", call->given);
    return 0;
}

struct tool_result run_write_file(const struct site *site, const struct sandbox *sandbox,
                                  const json_t *arguments, struct arena *arena)
{
    return file_call_run(write_file, ACCESS_WRITE, site, sandbox, arguments, arena);
}
