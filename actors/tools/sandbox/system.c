#include "actors/tools/sandbox/system.h"

#include <fcntl.h>
#include <unistd.h>

#include "actors/tools/sandbox/credential_files.h"
#include "actors/tools/sandbox/credentials.h"
#include "actors/tools/sandbox/repository.h"

static const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/nix/store",
    "/sys/devices/system/cpu",
    /* These are often links out of /etc. */
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/ssl/certs",
};

static const char *const settings_folders[] = {"/etc", "/usr/local/etc"};

/* Root owns /etc/shadow and the host's keys, and needs no capability to read them. */
static enum walk_action hide_if_private(void *context, const struct walk_entry *entry)
{
    struct scan *scan = context;
    struct stat status;
    if (entry->type == DT_LNK || scan_distrusts(scan, entry->path) ||
        fstatat(entry->folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return WALK_PASS;
    /* Certificates are not read for keys: there are many, and a private one is hidden below. */
    if (entry->type == DT_REG && credential_file_kind(entry->path) != CREDENTIAL_POSSIBLE)
        credentials_mask_file(scan, entry->path);
    bool is_secret = entry->type != DT_DIR && name_is_secret(entry->name);
    if (((status.st_mode & S_IROTH) && !is_secret) || path_holds(entry->path, scan->workspace))
        return WALK_ENTER;
    if (faccessat(entry->folder_fd, entry->name, R_OK, 0) == 0)
        policy_restrict(scan->policy, arena_text(scan->arena, entry->path), ACCESS_HIDDEN);
    return WALK_PASS;
}

int system_expose(struct scan *scan, struct time_limit *time_limit, struct error *err)
{
    /* The home directory may be inside one of the system's. */
    if (scan->home && policy_access(scan->policy, scan->home, true) == ACCESS_HIDDEN)
        policy_grant(scan->policy, scan->home, ACCESS_HIDDEN);
    for (size_t i = 0; i < G_N_ELEMENTS(system_paths); i++)
        scan_expose(scan, path_resolve(system_paths[i], scan->arena));
    if (repository_expose(scan, time_limit, err) < 0)
        return -1;
    struct walk walk = {.visit = hide_if_private, .context = scan, .time_limit = time_limit};
    for (size_t i = 0; i < G_N_ELEMENTS(settings_folders); i++)
        if (!walk_path(&walk, settings_folders[i]))
            return error_set(err, "%s is too large to check for private files",
                             settings_folders[i]);
    return 0;
}
