#include "actors/tools/sandbox/path.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void drop_last_name(GString *path)
{
    const char *slash = strrchr(path->str, '/');
    g_string_truncate(path, slash ? (size_t)(slash - path->str) : 0);
}

struct resolved_path path_resolve(const char *path, struct arena *arena)
{
    const char *links[PATH_LINKS_MAX];
    size_t count = 0;
    g_autoptr(GString) done = g_string_new(NULL);
    for (const char *rest = path; *(rest += strspn(rest, "/"));) {
        g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));
        rest += strlen(name);
        if (strcmp(name, "..") == 0)
            drop_last_name(done);
        if (strcmp(name, "..") == 0 || strcmp(name, ".") == 0)
            continue;
        g_string_append(g_string_append_c(done, '/'), name);
        g_autofree char *target = g_file_read_link(done->str, NULL);
        if (!target)
            continue;
        if (count == PATH_LINKS_MAX)
            return (struct resolved_path){0};
        links[count++] = arena_text(arena, done->str);
        drop_last_name(done);
        if (g_path_is_absolute(target))
            g_string_truncate(done, 0);
        rest = arena_printf(arena, "%s/%s", target, rest);
    }
    const char **kept = count ? arena_adopt(arena, g_memdup2(links, count * sizeof *links)) : NULL;
    return (struct resolved_path){done->len ? arena_text(arena, done->str) : "/", {kept, count}};
}

bool path_holds(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return strcmp(folder, "/") == 0 ||
           (strncmp(folder, path, length) == 0 && (path[length] == '/' || !path[length]));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_parent(const char *path, struct arena *arena)
{
    return arena_adopt(arena, g_path_get_dirname(path));
}

const char *path_join(const char *folder, const char *name, struct arena *arena)
{
    return arena_adopt(arena, g_build_filename(folder, name, NULL));
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct texts paths_sorted(GHashTable *table, struct arena *arena)
{
    unsigned count = 0;
    const char **paths = arena_adopt(arena, g_hash_table_get_keys_as_array(table, &count));
    qsort(paths, count, sizeof *paths, compare_paths);
    return (struct texts){paths, count};
}

struct texts path_children(const char *folder, struct arena *arena)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_hash_table_add(names, arena_text(arena, name));
    return paths_sorted(names, arena);
}

const char *path_read(const char *file, struct arena *arena)
{
    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return NULL;
    int fd = open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char bytes[PATH_FILE_BYTES_MAX + 1];
    ssize_t size = read(fd, bytes, sizeof bytes);
    close(fd);
    return size < 0 || size == sizeof bytes ? NULL : arena_bytes(arena, bytes, (size_t)size);
}

const char *path_from_file(const char *file, const char *key, struct arena *arena)
{
    const char *text = path_read(file, arena);
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, key))
            continue;
        const char *path = g_strstrip(*line + strlen(key));
        return path_join(g_path_is_absolute(path) ? "/" : path_parent(file, arena), path, arena);
    }
    return NULL;
}

const char *path_home(void)
{
    const char *home = getenv("HOME");
    return home && home[0] == '/' && home[strspn(home, "/")] ? home : NULL;
}
