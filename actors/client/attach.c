#include "actors/client/attach.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "actors/client/blob_channel.h"
#include "common/base/text.h"

#define READ_BYTES (64 * KIB)
#define SEPARATOR "\n\n"

/* They are joined only at the end, so that many files take no more memory than their text. */
struct text_file {
    const char *text;
    const struct text_file *previous;
};

static int check_text_size(size_t bytes, const char *name, struct error *err)
{
    if (bytes <= TEXT_BYTES_MAX)
        return 0;
    return error_set(err, "with %s the task is larger than the limit of %zu MiB; attach less", name,
                     TEXT_BYTES_MAX / MIB);
}

static const char *text_of(const char *name, struct bytes content, struct arena *arena,
                           struct error *err)
{
    size_t bad_line;
    char *text = text_from_file(content.data, content.size, &bad_line);
    if (!text)
        error_set(err,
                  "%s:%zu: this is not UTF-8 text, nor a PNG, JPEG, GIF, WebP or PDF file; "
                  "save it as one of those",
                  name, bad_line);
    return arena_adopt(arena, text);
}

static int attach_text(struct attached *attached, const char *name, struct bytes content,
                       struct arena *arena, struct error *err)
{
    const char *text = text_of(name, content, arena, err);
    if (!text)
        return -1;
    g_autofree char *shown = text_line_for_terminal(name);
    struct text_file *file = arena_new(arena, struct text_file, 1);
    *file = (struct text_file){arena_printf(arena, "%s<file name=\"%s\">\n%s%s</file>",
                                            attached->last_text ? SEPARATOR : "", shown, text,
                                            g_str_has_suffix(text, "\n") ? "" : "\n"),
                               attached->last_text};
    attached->last_text = file;
    attached->text_bytes += strlen(file->text);
    return check_text_size(attached->text_bytes, name, err);
}

/* Such a file with text in it is a failed download, which the model should not be paid to read. */
static bool is_named_as_media(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const char *extensions[] = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", NULL};
    return strrchr(lower, '.') && g_strv_contains(extensions, strrchr(lower, '.'));
}

int attach_content(struct attached *attached, const char *name, struct bytes content,
                   struct arena *arena, struct error *err)
{
    if (!media_type_of(content) && !is_named_as_media(name))
        return attach_text(attached, name, content, arena, err);
    size_t count = attached->files.count;
    struct media_file *files = arena_new(arena, struct media_file, count + 1);
    for (size_t i = 0; i < count; i++)
        files[i] = attached->files.items[i];
    if (media_inspect(name, content, &files[count], arena, err) < 0)
        return -1;
    attached->files = (struct media_file_list){files, count + 1};
    return attachments_check(attached_references(attached, arena), NULL, err);
}

/* Stops just past the largest limit, which is enough for it to be refused. */
static int read_up_to_limit(int fd, GString *content)
{
    char chunk[READ_BYTES];
    for (ssize_t size; (size = read(fd, chunk, sizeof chunk)) != 0;) {
        if (size < 0)
            return -1;
        g_string_append_len(content, chunk, size);
        if (content->len > PDF_BYTES_MAX)
            break;
    }
    return 0;
}

static int read_path(const char *path, struct bytes *bytes, struct arena *arena, struct error *err)
{
    int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, "%s", path);
    GString *buffer = g_string_new(NULL);
    int status = read_up_to_limit(fd, buffer) < 0 ? error_set_errno(err, "%s", path) : 0;
    close(fd);
    struct bytes content = {.size = buffer->len};
    content.data = arena_adopt(arena, g_string_free(buffer, FALSE));
    if (status == 0 && !media_type_of(content) && content.size > PDF_BYTES_MAX)
        return error_set(err, "%s is larger than the limit of %zu MiB; split it", path,
                         TEXT_BYTES_MAX / MIB);
    *bytes = content;
    return status;
}

int attach_paths(struct attached *attached, struct texts paths, struct arena *arena,
                 struct error *err)
{
    struct bytes content;
    EACH (path, paths)
        if (read_path(*path, &content, arena, err) < 0 ||
            attach_content(attached, *path, content, arena, err) < 0)
            return -1;
    return 0;
}

static bool is_name_taken(const struct attached *attached, const struct attachment *attachment)
{
    EACH (file, attached->files)
        if (&file->attachment != attachment && g_str_equal(file->attachment.name, attachment->name))
            return true;
    return false;
}

const char *attach_input(struct attached *attached, const char *input, const char *path,
                         struct arena *arena, struct error *err)
{
    struct bytes content = {0};
    if (read_path(path, &content, arena, err) < 0)
        return NULL;
    if (!media_type_of(content) && !is_named_as_media(path))
        return text_of(path, content, arena, err);
    if (!attached)
        error_set(err, "it can be an image or a PDF only in a new run");
    if (!attached || attach_content(attached, path, content, arena, err) < 0)
        return NULL;
    struct attachment *added =
        (struct attachment *)&attached->files.items[attached->files.count - 1].attachment;
    while (is_name_taken(attached, added))
        added->name = arena_printf(arena, "%s-%s", input, added->name);
    return added->name;
}

const char *attached_after(const struct attached *attached, const char *text, struct arena *arena,
                           struct error *err)
{
    if (!attached->text_bytes)
        return text;
    size_t start = text && *text ? strlen(text) + strlen(SEPARATOR) : 0;
    size_t end = start + attached->text_bytes;
    if (check_text_size(end, "its files", err) < 0)
        return NULL;
    char *whole = arena_new(arena, char, end + 1);
    if (start)
        g_snprintf(whole, start + 1, "%s" SEPARATOR, text);
    for (const struct text_file *file = attached->last_text; file; file = file->previous) {
        size_t size = strlen(file->text);
        end -= size;
        memcpy(whole + end, file->text, size);
    }
    return whole;
}

struct attachment_list attached_references(const struct attached *attached, struct arena *arena)
{
    struct attachment *items = arena_new(arena, struct attachment, attached->files.count);
    for (size_t i = 0; i < attached->files.count; i++)
        items[i] = attached->files.items[i].attachment;
    return (struct attachment_list){items, attached->files.count};
}

int attached_upload(const struct attached *attached, struct client *client, struct error *err)
{
    EACH (file, attached->files)
        if (blob_upload(client_blob_channel(client), file->attachment.blob, file->content, err) < 0)
            return error_set(err, "%s: %s", file->attachment.name, err->text);
    return 0;
}
