#include "actors/batch/row_files.h"

#include <stdlib.h>

#include "common/base/limits.h"
#include "common/base/text.h"

#define CACHE_BYTES_MAX (64 * MIB)
#define CACHE_ENTRIES_MAX 256

struct file_cache {
    char *folder;
    struct arena *arena;
    GHashTable *by_paths; /* struct row_files, in the arena */
    size_t bytes;
};

static void release_inputs(void *files)
{
    json_decref(((struct row_files *)files)->inputs);
}

struct file_cache *file_cache_create(const char *folder)
{
    struct file_cache *cache = g_new(struct file_cache, 1);
    *cache =
        (struct file_cache){g_strdup(folder), arena_create(),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_inputs)};
    return cache;
}

void file_cache_destroy(struct file_cache *cache)
{
    if (!cache)
        return;
    g_hash_table_unref(cache->by_paths);
    arena_destroy(cache->arena);
    g_free(cache->folder);
    g_free(cache);
}

static const char *locate(const char *folder, const char *path, struct arena *arena,
                          struct error *err)
{
    if (g_str_equal(path, "-")) {
        error_set(err, "\"-\" is not a file; leave the cell empty if the row has none");
        return NULL;
    }
    const char *beside =
        folder && !g_path_is_absolute(path) ? arena_printf(arena, "%s/%s", folder, path) : path;
    g_autofree char *there = realpath(beside, NULL);
    g_autofree char *here = realpath(path, NULL);
    const char *found = here || !there ? path : beside;
    if (there && here && !g_str_equal(there, here))
        error_set(err,
                  "%s is both beside the table and in the current directory; give its whole path",
                  path);
    else if ((there || here) && !g_file_test(found, G_FILE_TEST_IS_REGULAR))
        error_set(err, "%s is not a regular file", found);
    else
        return found;
    return NULL;
}

static int attach_one(const char *folder, const char *path, struct attached *attached,
                      struct arena *arena, struct error *err)
{
    if (!path)
        return error_set(err, "\"attach\" must be a file's path, or a list of them");
    if (text_is_blank(path))
        return 0;
    const char *found = locate(folder, arena_text(arena, path), arena, err);
    return found ? attach_paths(attached, (struct texts){&found, 1}, arena, err) : -1;
}

/* A spreadsheet's cell has no lists, so its paths are set apart by semicolons or line breaks. */
static int attach_cell(const char *folder, json_t *cell, struct attached *attached,
                       struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < json_array_size(cell); i++)
        if (attach_one(folder, json_string_value(json_array_get(cell, i)), attached, arena, err) <
            0)
            return -1;
    if (!json_is_string(cell))
        return !cell || json_is_array(cell) ? 0 : attach_one(folder, NULL, attached, arena, err);
    g_auto(GStrv) paths = g_strsplit_set(json_string_value(cell), ";\n", -1);
    for (char **path = paths; *path; path++)
        if (attach_one(folder, g_strstrip(*path), attached, arena, err) < 0)
            return -1;
    return 0;
}

static int read_all(const char *folder, json_t *attach, json_t *paths, struct row_files *files,
                    struct arena *arena, struct error *err)
{
    const char *name;
    json_t *path;
    json_object_foreach (paths, name, path) {
        const char *found = locate(folder, arena_text(arena, json_string_value(path)), arena, err);
        const char *value = found ? attach_input(&files->attached, name, found, arena, err) : NULL;
        if (!value)
            return error_set(err, "the input \"%s\" takes a file: %s", name, err->text);
        json_object_set_new(files->inputs, name, json_string(value));
    }
    return attach_cell(folder, attach, &files->attached, arena, err);
}

static size_t size_of(const struct row_files *files)
{
    size_t bytes = files->attached.text_bytes;
    EACH (file, files->attached.files)
        bytes += file->content.size;
    const char *name;
    json_t *value;
    json_object_foreach (files->inputs, name, value)
        bytes += json_string_length(value);
    return bytes;
}

const struct row_files *row_files_read(struct file_cache *cache, json_t *attach, json_t *paths,
                                       struct error *err)
{
    static const struct row_files none = {0};
    if (!attach && !json_object_size(paths))
        return &none;
    g_autoptr(json_t) both = json_pack("[O?O]", attach, paths);
    g_autofree char *key = json_write(both, JSON_COMPACT);
    struct row_files *files = g_hash_table_lookup(cache->by_paths, key);
    if (files)
        return files;
    if (cache->bytes > CACHE_BYTES_MAX || g_hash_table_size(cache->by_paths) == CACHE_ENTRIES_MAX) {
        g_hash_table_remove_all(cache->by_paths);
        arena_destroy(cache->arena);
        cache->arena = arena_create();
        cache->bytes = 0;
    }
    g_autoptr(Arena) arena = arena_create();
    files = arena_new(arena, struct row_files, 1);
    files->inputs = json_object();
    if (read_all(cache->folder, attach, paths, files, arena, err) < 0) {
        release_inputs(files);
        return NULL;
    }
    arena_merge(cache->arena, g_steal_pointer(&arena));
    cache->bytes += size_of(files);
    g_hash_table_insert(cache->by_paths, g_steal_pointer(&key), files);
    return files;
}
