#include "actors/tools/sandbox/credentials.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "actors/tools/sandbox/credential_files.h"
#include "actors/tools/sandbox/git_index.h"
#include "actors/tools/sandbox/redact.h"
#include "common/base/each.h"

/* A file that is too large to check is masked whole. */
#define SETTINGS_BYTES_MAX MIB
#define LOG_BYTES_MAX (16 * MIB)
#define INDEX_BYTES_MAX (256 * MIB)
/* As many as git follows. */
#define GIT_INCLUDE_DEPTH_MAX 10
/* Of git's configuration: a setting that names other files, and its value. */
#define FILE_SETTING                                                                               \
    "(?:^|\\])[ \\t]*+(?:(path)|helper|askpass|cookiefile|sslkey|sshcommand|signingkey)"           \
    "[ \\t]*+=(.*)"

/* A regular file, with the content as it was when `status` was taken. */
struct file {
    const char *path; /* resolved */
    struct stat status;
    GString *content; /* NULL if it is too large or unreadable */
};

static void file_clear(struct file *file)
{
    if (file->content)
        g_string_free(file->content, TRUE);
}
#define AUTO_FILE __attribute__((cleanup(file_clear))) struct file

static GString *read_all(int fd, size_t size)
{
    GString *content = g_string_set_size(g_string_new(NULL), size);
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, content->str, size));
    return g_string_truncate(content, (size_t)MAX(got, 0));
}

/* False if no regular file is there, or if the pipeline's author asked for it by name. */
static bool file_read(struct scan *scan, const char *path, size_t bytes_max, struct file *file)
{
    file->path = path_resolve(path, scan->arena).end;
    if (!file->path || lstat(file->path, &file->status) < 0 || !S_ISREG(file->status.st_mode) ||
        g_hash_table_contains(scan->named, file->path))
        return false;
    int fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return true;
    if (fstat(fd, &file->status) == 0 && (size_t)file->status.st_size <= bytes_max)
        file->content = read_all(fd, (size_t)file->status.st_size);
    close(fd);
    return true;
}

/* Takes `copy`. An empty mask is never replaced, since a file may be reached under two names. */
static void mask_with(struct scan *scan, const struct file *file, GBytes *copy)
{
    g_autoptr(GBytes) bytes = copy;
    GBytes *earlier = scan_mask(scan, &file->status);
    /* A model could link a credential's name to a check script, and an empty script succeeds. */
    bool is_script = g_hash_table_contains(scan->scripts, file->path);
    policy_restrict(scan->policy, file->path, is_script ? ACCESS_HIDDEN : ACCESS_READ);
    if (!earlier || g_bytes_get_size(bytes) < g_bytes_get_size(earlier))
        g_hash_table_insert(scan->masks, arena_text(scan->arena, file_identity(&file->status).text),
                            g_steal_pointer(&bytes));
}

static void mask(struct scan *scan, const struct file *file, GString *copy)
{
    mask_with(scan, file, g_string_free_to_bytes(copy));
}

static void mask_whole(struct scan *scan, const char *path)
{
    AUTO_FILE file = {0};
    if (file_read(scan, path, 0, &file) && file.status.st_size > 0)
        mask(scan, &file, g_string_new(NULL));
}

static void mask_redacted(struct scan *scan, const struct file *file,
                          GString *(*redact)(struct bytes))
{
    /* The patterns would find nothing in UTF-16, which read_file decodes. */
    bool is_plain = file->content && !memchr(file->content->str, 0, MIN(file->content->len, 8));
    GString *copy = is_plain ? redact((struct bytes){file->content->str, file->content->len})
                             : g_string_new(NULL);
    if (copy)
        mask(scan, file, copy);
}

static const char *from_folder(struct scan *scan, const char *folder, const char *path)
{
    if (scan->home && path_holds("~", path))
        return path_join(scan->home, path + 1, scan->arena);
    return path_join(g_path_is_absolute(path) ? "/" : folder, path, scan->arena);
}

/* The value is a command or a path, and git runs commands at the top of a work tree. */
static void mask_named_files(struct scan *scan, const char *work_tree, char **words)
{
    for (; *words; words++) {
        const char *equals = strchr(*words, '=');
        const char *path = from_folder(scan, work_tree, equals ? equals + 1 : *words);
        if (!g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            mask_whole(scan, path);
    }
}

static void mask_git_config(struct scan *scan, const char *path, const char *work_tree, int depth);

static void follow_setting(struct scan *scan, const char *config, const char *work_tree,
                           const GMatchInfo *setting, int depth)
{
    g_autofree char *include = g_match_info_fetch(setting, 1);
    g_autofree char *value = g_match_info_fetch(setting, 2);
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(g_strstrip(value), NULL, &words, NULL))
        return;
    g_autofree char *unquoted = g_strjoinv(" ", words);
    if (*include) {
        mask_git_config(scan, from_folder(scan, path_parent(config, scan->arena), unquoted),
                        work_tree, depth + 1);
        return;
    }
    /* git takes off one layer of quotes, and its shell another. */
    g_auto(GStrv) command = NULL;
    mask_named_files(scan, work_tree, (char *[]){unquoted, NULL});
    if (g_shell_parse_argv(unquoted, NULL, &command, NULL))
        mask_named_files(scan, work_tree, command);
}

/* `work_tree` is NULL for a file that git may not use. A model can write such a file, so the files
 * that it names are left alone. */
static void mask_git_config(struct scan *scan, const char *path, const char *work_tree, int depth)
{
    AUTO_FILE file = {0};
    if (depth > GIT_INCLUDE_DEPTH_MAX || !file_read(scan, path, SETTINGS_BYTES_MAX, &file))
        return;
    mask_redacted(scan, &file, redact_settings);
    if (!work_tree || !file.content || !g_hash_table_add(scan->git_configs, (void *)file.path))
        return;
    /* An included file can name commands for git to run, as the configuration itself can. */
    if (depth > 0)
        policy_restrict(scan->policy, file.path, ACCESS_READ);
    g_autoptr(GRegex) regex =
        g_regex_new(FILE_SETTING, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) setting = NULL;
    for (g_regex_match(regex, file.content->str, 0, &setting); g_match_info_matches(setting);
         g_match_info_next(setting, NULL))
        follow_setting(scan, path, work_tree, setting, depth);
}

/* Turns the ASCII characters of UTF-16 into plain ones. */
static const char *without_nuls(GString *content)
{
    size_t kept = 0;
    for (size_t i = 0; i < content->len; i++)
        if (content->str[i])
            content->str[kept++] = content->str[i];
    return g_string_truncate(content, kept)->str;
}

static void mask_if_key(struct scan *scan, const char *path)
{
    AUTO_FILE file = {0};
    bool is_inside = path_holds(scan->workspace, path);
    if (!credential_file_is_sample(path + (is_inside ? strlen(scan->workspace) : 0)) &&
        file_read(scan, path, SETTINGS_BYTES_MAX, &file) && file.content &&
        credential_file_has_key(without_nuls(file.content)))
        mask(scan, &file, g_string_new(NULL));
}

/* As with `read: [~/.aws]`: the credentials are what that folder is for. */
static bool is_in_named_settings_folder(struct scan *scan, const char *path)
{
    const char *folder = path_parent(path, scan->arena);
    return path_name(folder)[0] == '.' && g_hash_table_contains(scan->named, folder) &&
           strcmp(folder, scan->workspace) != 0;
}

void credentials_mask_file(struct scan *scan, const char *path)
{
    enum credential_file kind = credential_file_kind(path);
    if (!kind || is_in_named_settings_folder(scan, path))
        return;
    AUTO_FILE file = {0};
    switch (kind) {
    case CREDENTIAL_NONE:
        break;
    case CREDENTIAL_WHOLE:
        mask_whole(scan, path);
        break;
    case CREDENTIAL_STATE:
        if (file_read(scan, path, 0, &file))
            policy_restrict(scan->policy, file.path, ACCESS_HIDDEN);
        break;
    case CREDENTIAL_SETTINGS:
        if (file_read(scan, path, SETTINGS_BYTES_MAX, &file))
            mask_redacted(scan, &file, redact_settings);
        break;
    case CREDENTIAL_GIT_CONFIG:
        mask_git_config(scan, path, NULL, 0);
        break;
    case CREDENTIAL_POSSIBLE:
        mask_if_key(scan, path);
        break;
    }
}

struct repository_scan {
    struct scan *scan;
    const char *git_folder, *work_tree;
};

/* A fetch from a URL writes it into the log of every remote branch, and each mask takes a mount. */
static void mask_log(struct scan *scan, const char *path)
{
    static const char remote_logs[] = "/logs/refs/remotes/";
    AUTO_FILE file = {0};
    if (!file_read(scan, path, LOG_BYTES_MAX, &file))
        return;
    const char *remotes = strstr(path, remote_logs);
    if (!remotes || !file.content) {
        mask_redacted(scan, &file, redact_urls);
        return;
    }
    g_autoptr(GString) copy = redact_urls((struct bytes){file.content->str, file.content->len});
    size_t length = (size_t)(remotes - path) + strlen(remote_logs) - 1;
    if (copy)
        policy_restrict(scan->policy, arena_bytes(scan->arena, path, length), ACCESS_HIDDEN);
}

static enum walk_action on_git_entry(void *context, const struct walk_entry *entry)
{
    static const char *const bulk[] = {"objects", "refs", "lfs", "annex", "rr-cache", NULL};
    const struct repository_scan *repository = context;
    const char *inside = entry->path + strlen(repository->git_folder);
    if (entry->type == DT_DIR)
        return g_strv_contains(bulk, entry->name) && !strstr(inside, "/logs/") &&
                       faccessat(entry->folder_fd, "HEAD", F_OK, 0) == 0
                   ? WALK_PASS
                   : WALK_ENTER;
    if (g_str_has_prefix(entry->name, "config") && !strstr(inside, "/logs/refs/"))
        mask_git_config(repository->scan, entry->path, repository->work_tree, 0);
    else if (strstr(inside, "/logs/") || strstr(inside, "/remotes/") ||
             strstr(inside, "/branches/") || g_str_equal(entry->name, "FETCH_HEAD") ||
             g_str_equal(entry->name, "MERGE_MSG"))
        mask_log(repository->scan, entry->path);
    else
        credentials_mask_file(repository->scan, entry->path);
    return WALK_PASS;
}

bool credentials_mask_repository(struct scan *scan, const char *git_folder,
                                 struct time_limit *time_limit)
{
    struct repository_scan repository = {scan, git_folder, path_parent(git_folder, scan->arena)};
    struct walk walk = {.visit = on_git_entry, .context = &repository, .time_limit = time_limit};
    return walk_path(&walk, git_folder);
}

static bool is_covered(const struct scan *scan, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (scan_mask(scan, &status) || policy_ceiling(scan->policy, path, false) == ACCESS_HIDDEN);
}

struct index_age {
    const char *work_tree;
    const struct stat *index;
};

static bool is_as_new_as_index(void *context, const char *name)
{
    const struct index_age *age = context;
    g_autofree char *path = g_build_filename(age->work_tree, name, NULL);
    struct stat status;
    struct timespec written = age->index->st_mtim;
    return lstat(path, &status) == 0 && status.st_mtim.tv_sec == written.tv_sec &&
           status.st_mtim.tv_nsec >= written.tv_nsec;
}

/* Editing a large index takes longer than all else in a call, so the last result is kept. */
static struct {
    GMutex lock;
    char *key;
    GBytes *edited; /* NULL if it needs no mask */
} last_index;

/* NULL while files may still change within the second in which the index was written. */
static char *index_key(struct scan *scan, const char *path, GHashTable *unchanged)
{
    struct stat status;
    if (stat(path, &status) < 0 || status.st_ctime + 2 > time(NULL))
        return NULL;
    GString *key = g_string_new(scan->workspace);
    g_string_append_printf(key, " %s %jd.%ld", file_identity(&status).text,
                           (intmax_t)status.st_ctime, status.st_ctim.tv_nsec);
    struct texts names = paths_sorted(unchanged, scan->arena);
    EACH (name, names)
        g_string_append_printf(key, "//%s", *name);
    return g_string_free(key, FALSE);
}

static void mask_index(struct scan *scan, const char *work_tree, const char *git_folder,
                       GHashTable *unchanged, const char *visible)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&last_index.lock);
    AUTO_FILE index = {0};
    const char *path = path_join(git_folder, "index", scan->arena);
    g_autofree char *key = index_key(scan, path, unchanged);
    bool is_known = key && g_strcmp0(key, last_index.key) == 0;
    if (!file_read(scan, path, is_known ? 0 : INDEX_BYTES_MAX, &index))
        return;
    if (!is_known) {
        struct index_edit edit = {unchanged, index.status.st_mtime, is_as_new_as_index,
                                  &(struct index_age){work_tree, &index.status}, visible};
        bool is_edited = index.content && git_index_edit(index.content, &edit);
        g_free(last_index.key);
        last_index.key = g_steal_pointer(&key);
        g_clear_pointer(&last_index.edited, g_bytes_unref);
        last_index.edited =
            is_edited ? g_string_free_to_bytes(g_steal_pointer(&index.content)) : NULL;
    }
    if (last_index.edited)
        mask_with(scan, &index, g_bytes_ref(last_index.edited));
}

void credentials_mask_indexes(struct scan *scan)
{
    g_autoptr(GPtrArray) covered = g_ptr_array_new();
    struct texts ruled = policy_paths(scan->policy, scan->arena);
    EACH (path, ruled)
        if (is_covered(scan, *path))
            g_ptr_array_add(covered, (void *)*path);

    struct texts work_trees = paths_sorted(scan->work_trees, scan->arena);
    EACH (top, work_trees) {
        const char *git_folder = g_hash_table_lookup(scan->work_trees, *top);
        g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
        EACH_IN (char, path, covered)
            if (path_holds(*top, path) && !path_holds(git_folder, path))
                g_hash_table_add(paths, path + strlen(*top) + 1);
        /* The rest of a wider work tree is out of sight, and would show as deleted. */
        const char *visible =
            path_holds(*top, scan->workspace) && !g_str_equal(*top, scan->workspace) &&
                    scan->repository_is_above
                ? arena_printf(scan->arena, "%s/", scan->workspace + strlen(*top) + 1)
                : NULL;
        if (visible || g_hash_table_size(paths) > 0)
            mask_index(scan, *top, git_folder, paths, visible);
    }
}
