#include "actors/isolation/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "actors/isolation/git_script.h"
#include "actors/tools/sandbox/folder_walk.h"
#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/policy.h"
#include "common/base/each.h"

/* An ignored file that is larger is shown read-only instead. */
#define IGNORED_FILE_BYTES_MAX (16 * MIB)
#define MOUNTS_IN_COPY_MAX 2000

/* A project can have thousands of these, and their tools make them again. */
static const char *const caches[] = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache",
                                     NULL};

static const char locate[] =
    "top=$(git rev-parse --show-toplevel)\n"
    "[ \"$top\" = \"$PWD\" ] || ! git check-ignore -q . || { echo 'git ignores it' >&2; exit 1; }\n"
    "printf '%s\\0' \"$top\" \"$(realpath \"$(git rev-parse --git-common-dir)\")\"\n";
static const char list_ignored[] =
    "git ls-files -z --others --ignored --exclude-standard --directory";

struct copying {
    const char *workspace, *state_directory;
    const char *storage, *tree;
    GHashTable *ignored; /* a set of absolute paths */
    GPtrArray *files;
    int mounts;
    struct arena *arena;
    struct error *err;
    bool failed;
};

/* Gives the top of the work tree, and git's folder. */
static int find_repository(const char *workspace, struct texts *folders, struct arena *arena,
                           struct error *err)
{
    struct bytes output;
    if (git_script_run(&(struct git_script){locate, workspace}, &output, arena, err) < 0) {
        error_set(err, "isolated work needs a git repository, and %s is not part of one (%s)",
                  workspace, err->text);
        return -1;
    }
    *folders = git_split_output(output, arena);
    return 0;
}

int mirror_check(const char *workspace, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    return find_repository(workspace, &(struct texts){0}, arena, err);
}

static int note_ignored(struct copying *copying, const char *folder, struct error *err)
{
    struct bytes output;
    if (git_script_run(&(struct git_script){list_ignored, folder}, &output, copying->arena, err) <
        0)
        return -1;
    struct texts paths = git_split_output(output, copying->arena);
    EACH (path, paths)
        if (!g_str_equal(*path, "./"))
            g_hash_table_add(copying->ignored,
                             arena_adopt(copying->arena, g_canonicalize_filename(*path, folder)));
    return 0;
}

/* In a user namespace, a remount must repeat the flags that the mount was given outside it. */
static int mount_read_only(const char *source, const char *target)
{
    struct statvfs system;
    if (mount(source, target, NULL, MS_BIND | MS_REC, NULL) < 0 || statvfs(target, &system) < 0)
        return -1;
    return mount(NULL, target, NULL,
                 MS_REMOUNT | MS_BIND | MS_RDONLY |
                     (system.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC)),
                 NULL);
}

/* The folders are named by descriptors, since overlayfs gives some characters of a path a meaning.
 * It refuses some file systems, and a folder that holds another mount. Those are read-only. */
static int mount_overlay(struct copying *copying, int lower_fd, const char *target)
{
    struct arena *arena = copying->arena;
    const char *layer = arena_printf(arena, "%s/layer-%d", copying->storage, copying->mounts);
    struct stat status;
    if (fstat(lower_fd, &status) < 0 ||
        g_mkdir_with_parents(path_join(layer, "work", arena), S_IRWXU) < 0 ||
        mkdir(path_join(layer, "upper", arena), status.st_mode) < 0)
        return -1;
    int layer_fd = open(layer, O_PATH | O_CLOEXEC);
    const char *lower = arena_printf(arena, "/proc/self/fd/%d", lower_fd);
    const char *options = arena_printf(
        arena,
        "userxattr,lowerdir=%s,upperdir=/proc/self/fd/%d/upper,workdir=/proc/self/fd/%d/work",
        lower, layer_fd, layer_fd);
    int mounted = mount("troupe", target, "overlay", MS_NOSUID | MS_NODEV, options);
    close(layer_fd);
    return mounted == 0 ? 0 : mount_read_only(lower, target);
}

static int copy_content(int from_fd, int to_fd, const struct stat *status)
{
    for (ssize_t sent = 1; sent;)
        if ((sent = sendfile(to_fd, from_fd, NULL, 64 * MIB)) < 0)
            return -1;
    /* With the old times, a build does not start from nothing. */
    if (futimens(to_fd, (struct timespec[]){status->st_atim, status->st_mtim}) < 0)
        return -1;
    return fchmod(to_fd, status->st_mode & ACCESSPERMS);
}

static int copy_file(struct copying *copying, int fd, const char *target, bool is_ignored)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    int to_fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (to_fd < 0)
        return -1;
    bool is_shown = is_ignored && (size_t)status.st_size > IGNORED_FILE_BYTES_MAX;
    copying->mounts += is_shown;
    int result = is_shown
                     ? mount_read_only(arena_printf(copying->arena, "/proc/self/fd/%d", fd), target)
                     : copy_content(fd, to_fd, &status);
    close(to_fd);
    return result;
}

static int copy_link(const struct walk_entry *entry, const char *target)
{
    char text[PATH_MAX] = {0};
    return readlinkat(entry->folder_fd, entry->name, text, sizeof text - 1) < 0
               ? -1
               : symlink(text, target);
}

static int copy_folder(struct copying *copying, int fd, const char *path, const char *target,
                       bool is_ignored)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || mkdir(target, status.st_mode | S_IRWXU) < 0)
        return -1;
    copying->mounts += is_ignored;
    if (is_ignored)
        return mount_overlay(copying, fd, target);
    /* A submodule has its own rules. If git cannot read them, all of it is copied. */
    if (faccessat(fd, ".git", F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        note_ignored(copying, path, &(struct error){0});
    return 0;
}

static int copy_entry(struct copying *copying, const struct walk_entry *entry, bool is_ignored)
{
    g_autofree char *target =
        g_strconcat(copying->tree, entry->path + strlen(copying->workspace), NULL);
    if (entry->type == DT_LNK)
        return copy_link(entry, target);
    int fd = openat(entry->folder_fd, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || is_ignored ? 0 : -1;
    int result = entry->type == DT_DIR ? copy_folder(copying, fd, entry->path, target, is_ignored)
                                       : copy_file(copying, fd, target, is_ignored);
    close(fd);
    return result;
}

static enum walk_action on_entry(void *context, const struct walk_entry *entry)
{
    struct copying *copying = context;
    bool is_ignored =
        name_is_git(entry->name) || g_hash_table_contains(copying->ignored, entry->path);
    if (copying->failed || g_str_equal(entry->path, copying->state_directory) ||
        (entry->type != DT_DIR && entry->type != DT_REG && entry->type != DT_LNK) ||
        (is_ignored && g_strv_contains(caches, entry->name)))
        return WALK_PASS;
    if (copy_entry(copying, entry, is_ignored) < 0)
        copying->failed = error_set_errno(copying->err, "cannot copy %s", entry->path);
    else if (copying->mounts > MOUNTS_IN_COPY_MAX)
        copying->failed = error_set(copying->err, "%s has more than %d ignored folders",
                                    copying->workspace, MOUNTS_IN_COPY_MAX);
    if (!is_ignored && entry->type != DT_DIR)
        g_ptr_array_add(copying->files, arena_text(copying->arena, entry->path));
    return is_ignored || copying->failed ? WALK_PASS : WALK_ENTER;
}

/* The broker's socket is in the state directory, so that must stay the real one. */
static int keep_state_directory(const struct copying *copying)
{
    if (!path_holds(copying->workspace, copying->state_directory))
        return 0;
    g_autofree char *target =
        g_strconcat(copying->tree, copying->state_directory + strlen(copying->workspace), NULL);
    if (g_mkdir_with_parents(target, S_IRWXU) < 0)
        return -1;
    return mount(copying->state_directory, target, NULL, MS_BIND | MS_REC, NULL);
}

/* For a worktree, or one folder of a repository: a commit must not reach the real history. */
static int cover_outer_git_folder(struct copying *copying, const char *folder)
{
    if (path_holds(copying->workspace, folder))
        return 0;
    int fd = open(folder, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return -1;
    copying->mounts++;
    int result = mount_overlay(copying, fd, folder);
    close(fd);
    return result;
}

int mirror_mount(const struct tool_context *place, const char *storage, struct mirror *mirror,
                 struct arena *arena, struct error *err)
{
    g_autoptr(GHashTable) ignored = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    struct copying copying = {.workspace = place->workspace,
                              .state_directory = path_resolve(place->state_directory, arena).end,
                              .storage = storage,
                              .tree = path_join(storage, "tree", arena),
                              .ignored = ignored,
                              .files = files,
                              .arena = arena,
                              .err = err};
    struct texts folders;
    if (find_repository(place->workspace, &folders, arena, err) < 0 ||
        note_ignored(&copying, place->workspace, err) < 0)
        return -1;
    if (mkdir(copying.tree, ACCESSPERMS) < 0)
        return error_set_errno(err, "cannot make %s", copying.tree);
    struct time_limit time_limit = {place->wait_hook, place->deadline_ms};
    if (!walk_path(&(struct walk){on_entry, NULL, &copying, &time_limit}, place->workspace))
        return error_set(err, "%s is too large to copy in the turn's time", place->workspace);
    if (copying.failed)
        return -1;
    if (keep_state_directory(&copying) < 0 ||
        cover_outer_git_folder(&copying, folders.items[1]) < 0 ||
        mount(copying.tree, place->workspace, NULL, MS_BIND | MS_REC, NULL) < 0)
        return error_set_errno(err, "cannot mount the copy of %s", place->workspace);
    size_t count = files->len;
    *mirror = (struct mirror){folders.items[0],
                              path_join(folders.items[1], "info/exclude", arena),
                              {arena_adopt(arena, g_ptr_array_steal(files, NULL)), count}};
    return 0;
}
