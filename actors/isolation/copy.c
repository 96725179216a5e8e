#include "actors/isolation/copy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <unistd.h>

#include "actors/isolation/git_script.h"
#include "actors/isolation/mirror.h"
#include "actors/isolation/namespace.h"
#include "actors/isolation/patch.h"
#include "actors/runtime/lease_blobs.h"
#include "actors/tools/sandbox/workspace_check.h"
#include "common/base/each.h"
#include "common/protocol/blob.h"

/* A private repository follows the copy's files. Each script takes the storage folder, one further
 * argument, and then the pathspecs of what a patch may change. In that folder, `base` names the
 * tree that patches start from. `version` has the latest tree, after a number that rises whenever
 * that changes. */
#define OPEN_REPOSITORY                                                                            \
    "storage=$1 argument=$2; shift 2\n"                                                            \
    "use_git_folder \"$storage/git\" \"$(<\"$storage/top\")\"; rm -f \"$GIT_DIR/index.lock\"\n"    \
    "snapshot() {\n"                                                                               \
    "  git diff-files -z --name-only --relative --diff-filter=D -- \"$@\" |\n"                     \
    "    git update-index -z --force-remove --stdin || return\n"                                   \
    "  git ls-files -z --modified --others --exclude-standard -- \"$@\" |\n"                       \
    "    git update-index -z --add --remove --replace --stdin && git write-tree\n"                 \
    "}\n"                                                                                          \
    "set_version() { echo \"$@\" >\"$storage/new\"; mv \"$storage/new\" \"$storage/version\"; }\n"

/* The argument is a file of ignore rules, and the input lists the files that were copied. */
static const char record_base[] =
    OPEN_REPOSITORY "[ ! -f \"$argument\" ] || cp \"$argument\" \"$GIT_DIR/info/exclude\"\n"
                    "git update-index -z --add --remove --stdin\n"
                    "snapshot \"$@\" >\"$storage/base\"\n";

/* The argument is the version that the copy now has. */
static const char record_version[] =
    OPEN_REPOSITORY "tree=$(snapshot \"$@\"); set_version \"$argument\" \"$tree\"\n";

/* The argument is the version that the journal has. If the copy's is later, prints it on a line,
 * and then the patch, which is cut off soon after it has become too large. */
static const char print_changes[] = OPEN_REPOSITORY
    "tree=$(snapshot \"$@\"); read -r version last <\"$storage/version\"\n"
    "[ \"$tree\" = \"$last\" ] || set_version $((++version)) \"$tree\"\n"
    "[ \"$version\" -gt \"$argument\" ] || exit 0\n"
    "echo \"$version\"\n"
    "git diff-tree -p --binary --no-renames --relative \"$(<\"$storage/base\")\" \"$tree\" |\n"
    "  head -c 65M || [ $? = 141 ]\n";
G_STATIC_ASSERT(BLOB_BYTES_MAX < 65 * MIB);

/* One use of the copy's repository, which no other actor interrupts. */
typedef struct access_to_copy {
    struct arena *arena;
    struct tool_context place;
    const char *storage;
    int lock_fd;
} CopyAccess;

static int access_begin(struct access_to_copy *access, const struct lease *lease, struct error *err)
{
    struct arena *arena = access->arena = arena_create();
    const char *folder = arena_adopt(arena, copy_namespace_folder(lease->host->state_directory));
    access->place = lease_tool_context(lease);
    access->storage = path_join(folder, "storage", arena);
    access->lock_fd = open(folder, O_RDONLY | O_CLOEXEC);
    if (access->lock_fd < 0 || flock(access->lock_fd, LOCK_EX) < 0)
        return error_set_errno(err, "cannot lock %s", folder);
    if (workspace_check(lease->workspace, lease->host->state_directory, err) < 0)
        return -1;
    access->place.workspace = path_resolve(lease->workspace, arena).end;
    return 0;
}

static void access_end(struct access_to_copy *access)
{
    close(access->lock_fd);
    arena_destroy(access->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CopyAccess, access_end)

/* Files with credentials stay out of the repository, and so out of the journal. Of `files`, the
 * rest are the script's input. The pipeline's protected files are followed like any other: if one
 * is changed, the patch must be refused, and not applied in part. */
static int run(const struct access_to_copy *access, const char *script, const char *argument,
               struct texts files, struct bytes *output, struct error *err)
{
    struct tool_context place = access->place;
    place.protected = (struct texts){0};
    g_autoptr(Scan) scan = patch_scan(&place, err);
    if (!scan)
        return -1;
    size_t start = strlen(scan->workspace) + 1;
    g_autoptr(GString) input = g_string_new(NULL);
    EACH (path, files)
        if (patch_may_change(scan, *path))
            g_string_append_len(input, *path + start, (gssize)strlen(*path + start) + 1);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_ptr_array_add(arguments, (void *)access->storage);
    g_ptr_array_add(arguments, (void *)argument);
    g_ptr_array_add(arguments, ".");
    struct texts ruled[] = {policy_paths(scan->policy, scan->arena),
                            paths_sorted(scan->fixed_links, scan->arena)};
    for (size_t i = 0; i < G_N_ELEMENTS(ruled); i++)
        EACH (path, ruled[i])
            if (strlen(*path) > start && path_holds(scan->workspace, *path) &&
                !patch_may_change(scan, *path))
                g_ptr_array_add(arguments,
                                arena_printf(scan->arena, ":(exclude,literal)%s", *path + start));
    return git_script_run(&(struct git_script){script,
                                               scan->workspace,
                                               {(void *)arguments->pdata, arguments->len},
                                               {input->str, input->len}},
                          output, access->arena, err);
}

static int restore(struct lease *lease, const struct access_to_copy *access,
                   const struct blob *blob, struct error *err)
{
    struct bytes patch;
    if (lease_download(lease, blob, &patch, access->arena, err) < 0)
        return -1;
    if (!patch_apply(&access->place, "the work so far", patch, access->arena, err))
        return error_set(err, "its private copy cannot be made again: %s", err->text);
    return 0;
}

/* An earlier actor may have died, or failed, halfway through making the copy. */
static int clear_storage(const struct access_to_copy *access, struct error *err)
{
    struct stat workspace, storage;
    if (stat(access->storage, &storage) == 0 && stat(access->place.workspace, &workspace) == 0 &&
        storage.st_dev == workspace.st_dev && umount2(access->place.workspace, MNT_DETACH) < 0)
        return error_set_errno(err, "cannot remove an unfinished copy");
    umount2(access->storage, MNT_DETACH);
    if (g_mkdir_with_parents(access->storage, S_IRWXU) < 0 ||
        mount("troupe", access->storage, "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") < 0)
        return error_set_errno(err, "cannot mount %s", access->storage);
    return 0;
}

static int make_copy(struct lease *lease, const struct access_to_copy *access, struct error *err)
{
    const struct private_copy *wanted = lease->assignment->copy;
    struct arena *arena = access->arena;
    struct mirror mirror;
    if (clear_storage(access, err) < 0 ||
        mirror_mount(&access->place, access->storage, &mirror, arena, err) < 0)
        return -1;
    if (!g_file_set_contents(path_join(access->storage, "top", arena), mirror.top, -1, NULL))
        return error_set(err, "there is no memory left for the copy");
    EACH (patch, wanted->base)
        if (restore(lease, access, patch, err) < 0)
            return -1;
    if (run(access, record_base, mirror.exclude_file, mirror.files, NULL, err) < 0 ||
        (wanted->patch && restore(lease, access, wanted->patch, err) < 0))
        return -1;
    return run(access, record_version, arena_printf(arena, "%" PRId64, wanted->version),
               (struct texts){0}, NULL, err);
}

static int check_patch(const struct lease *lease, struct bytes patch, struct error *err)
{
    if (patch.size > BLOB_BYTES_MAX)
        return error_set(err,
                         "they are larger than %zu MiB; remove what is generated, or add it to "
                         ".gitignore",
                         BLOB_BYTES_MAX / MIB);
    g_autoptr(GString) redacted = g_string_new(NULL);
    secrets_redact_part(lease->secrets, patch, 0, patch.size, redacted);
    if (redacted->len != patch.size || memcmp(redacted->str, patch.data, patch.size) != 0)
        return error_set(err, "a changed file holds a key, which must not enter the journal");
    return 0;
}

static int save_changes(struct lease *lease, struct error *err)
{
    g_auto(CopyAccess) access = {0};
    struct bytes output;
    if (access_begin(&access, lease, err) < 0 ||
        run(&access, print_changes, arena_printf(access.arena, "%" PRId64, lease->saved_version),
            (struct texts){0}, &output, err) < 0)
        return -1;
    if (!output.size)
        return 0;
    char *end;
    struct changes changes = {g_ascii_strtoll(output.data, &end, 10)};
    struct bytes patch = {end + 1, output.size - (size_t)(end + 1 - (const char *)output.data)};
    struct blob blob = blob_of(patch, access.arena);
    changes.patch = patch.size ? &blob : NULL;
    if (changes.patch &&
        (check_patch(lease, patch, err) < 0 || lease_upload(lease, &blob, patch, err) < 0))
        return -1;
    lease->pending_report.changes = COPY(lease->arena, changes, &changes);
    lease->saved_version = changes.version;
    return 0;
}

int copy_enter(struct lease *lease, struct error *err)
{
    if (!lease->host->is_in_copy_namespace)
        return error_set(err,
                         "cannot make a mount namespace for its private copy (%s); isolated work "
                         "needs user namespaces in which troupe may mount",
                         strerror(lease->host->copy_namespace_errno));
    g_auto(CopyAccess) access = {0};
    if (access_begin(&access, lease, err) < 0 ||
        (!g_file_test(path_join(access.storage, "version", access.arena), G_FILE_TEST_EXISTS) &&
         make_copy(lease, &access, err) < 0))
        return -1;
    lease->saved_version = lease->assignment->copy->version;
    lease->save_changes = save_changes;
    return 0;
}
