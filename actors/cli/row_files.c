#include "actors/cli/row_files.h"

#include "actors/client/blocking.h"
#include "common/base/json.h"

static int read_paths(const json_t *attach, struct texts *paths, struct arena *arena,
                      struct error *err)
{
    size_t count = json_is_array(attach) ? json_array_size(attach) : 1;
    const char **items = arena_new(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *path = json_is_array(attach) ? json_array_get(attach, i) : attach;
        if (!(items[i] = arena_text(arena, json_string_value(path))) || g_str_equal(items[i], "-"))
            return error_set(err, "\"attach\" must be a file's path, or a list of them");
    }
    *paths = (struct texts){items, count};
    return 0;
}

const struct row_files *row_files_check(const json_t *attach, GHashTable *known,
                                        struct arena *arena, struct error *err)
{
    g_autofree char *key = json_write(attach, JSON_COMPACT | JSON_ENCODE_ANY);
    struct row_files *files = g_hash_table_lookup(known, key);
    if (files)
        return files;
    files = arena_new(arena, struct row_files, 1);
    g_autoptr(Arena) scratch = arena_create();
    struct attached attached = {0};
    if (read_paths(attach, &files->paths, arena, err) < 0 ||
        attach_paths(&attached, files->paths, scratch, err) < 0)
        return NULL;
    struct entry holder = {.text = attached.text,
                           .attachments = attached_references(&attached, scratch)};
    holder = *COPY(arena, entry, &holder);
    files->attachments = holder.attachments;
    files->text = holder.text;
    files->hashes = "";
    EACH (attachment, files->attachments)
        files->hashes = arena_printf(arena, "%s %s", files->hashes, attachment->blob->hash);
    g_hash_table_insert(known, arena_text(arena, key), files);
    return files;
}

static int upload_again(const struct row_files *files, struct client *client, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct attached attached = {0};
    if (attach_paths(&attached, files->paths, arena, err) < 0)
        return -1;
    for (size_t i = 0; i < files->attachments.count; i++) {
        const struct attachment *checked = &files->attachments.items[i];
        if (i >= attached.files.count ||
            !g_str_equal(attached.files.items[i].attachment.blob->hash, checked->blob->hash))
            return error_set(err, "%s has changed since the batch began", checked->name);
    }
    return attached_upload(&attached, client, err);
}

int row_files_upload(const struct row_files *files, struct client *client, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    EACH (attachment, files->attachments) {
        struct msg answer;
        if (client_ask(client, (struct msg){.type = MSG_UPLOAD, .upload = {attachment->blob}},
                       &answer, arena, err) < 0)
            return -1;
        if (answer.uploaded.stored < attachment->blob->size)
            return upload_again(files, client, err);
    }
    return 0;
}
