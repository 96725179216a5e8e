#include "actors/loader/named_file.h"

#include <stdlib.h>
#include <string.h>

#include "actors/loader/protected.h"
#include "common/base/limits.h"

/* Where the pipeline's own relative paths start, as this process can open it. */
static char *own_directory(const struct loader *loader)
{
    g_autofree char *parent = g_path_get_dirname(loader->source.path);
    g_autofree char *real = realpath(parent, NULL);
    bool is_stream = !real || g_str_equal(real, "/dev") || g_str_has_prefix(real, "/proc/");
    return g_strdup(is_stream ? "." : parent);
}

const char *named_file_on_worker(const struct loader *loader, const char *path)
{
    g_autofree char *directory = own_directory(loader);
    g_autofree char *top = g_canonicalize_filename(directory, NULL);
    g_autofree char *written = g_canonicalize_filename(path, NULL);
    g_autoptr(GString) from_workspace = g_string_new(loader->directory);
    size_t length = strlen(top);
    while (length && (strncmp(written, top, length) != 0 || written[length] != '/')) {
        g_string_append(from_workspace, "/..");
        while (top[--length] != '/')
            continue;
    }
    return arena_printf(loader->source.arena, "%s%s", from_workspace->str, written + length);
}

static void protect(struct loader *loader, const char *path)
{
    if (loader->options->for_fleet) {
        protect_path(loader, named_file_on_worker(loader, path));
        return;
    }
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *written = g_canonicalize_filename(path, NULL);
    protect_path(loader, written);
    protect_path(loader, real && g_utf8_validate(real, -1, NULL) ? real : "");
}

const struct source *named_file_read(struct loader *loader, const struct source *from,
                                     const struct node *node, const char *path)
{
    if (loader->options->is_from_network) {
        source_fail(
            from, node->line,
            "a pipeline that is sent in a request cannot read a file; put the content of %s in it",
            source_quote(from, path));
        return NULL;
    }
    g_autofree char *directory =
        from == &loader->source ? own_directory(loader) : g_path_get_dirname(from->path);
    struct source *file = loader_new(loader, struct source, 1);
    *file = (struct source){
        .path = arena_text(from->arena, path), .arena = from->arena, .err = from->err};
    while (g_str_has_prefix(file->path, "./"))
        file->path += strlen("./");
    if (!g_path_is_absolute(path) && !g_str_equal(directory, "."))
        file->path = arena_adopt(file->arena, g_build_filename(directory, file->path, NULL));
    if (g_file_test(file->path, G_FILE_TEST_EXISTS) &&
        !g_file_test(file->path, G_FILE_TEST_IS_REGULAR)) {
        source_fail(from, node->line, "%s is not a file", source_quote(from, file->path));
        return NULL;
    }
    if (source_read(file, PIPELINE_FILE_BYTES_MAX) < 0) {
        source_fail(from, node->line, "%s", from->err->text);
        return NULL;
    }
    protect(loader, file->path);
    return file;
}
