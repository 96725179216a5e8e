#include "actors/kinds/agent/agent_media.h"

#include <string.h>

#include "actors/runtime/lease_blobs.h"

static int fetch(struct lease *lease, const struct blob *blob, GHashTable *earlier,
                 GHashTable *blobs, struct error *err)
{
    void *hash, *base64;
    if (g_hash_table_contains(blobs, blob->hash))
        return 0;
    if (!earlier || !g_hash_table_steal_extended(earlier, blob->hash, &hash, &base64)) {
        g_autoptr(Arena) arena = arena_create();
        struct bytes content;
        if (lease_download(lease, blob, &content, arena, err) < 0)
            return -1;
        hash = g_strdup(blob->hash);
        base64 = g_base64_encode(content.data, content.size);
    }
    g_hash_table_insert(blobs, hash, base64);
    return 0;
}

int agent_media_fetch(struct lease *lease, const struct model *model, const struct prompt *prompt,
                      GHashTable **blobs, struct error *err)
{
    g_autoptr(GHashTable) earlier = g_steal_pointer(blobs);
    EACH (entry, prompt->entries) {
        if (attachments_check(entry->attachments, model, err) < 0)
            return -1;
        if (entry->attachments.count && !*blobs)
            *blobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        EACH (attachment, entry->attachments)
            if (fetch(lease, attachment->blob, earlier, *blobs, err) < 0)
                return -1;
    }
    return 0;
}

int64_t agent_media_tokens_at_most(const struct model *model, size_t fallback,
                                   const struct prompt *prompt, int64_t text_tokens)
{
    for (size_t i = prompt->entries.count; i-- > 0;) {
        const struct entry *entry = &prompt->entries.items[i];
        if (entry->usage && (size_t)entry->fallback == fallback)
            break;
        EACH (attachment, entry->attachments)
            text_tokens = attachment_add_tokens(attachment, model, text_tokens);
    }
    return text_tokens;
}

/* A key cannot be redacted from a binary file without breaking the file. */
static bool holds_key(const struct lease *lease, struct bytes content)
{
    g_autoptr(GString) redacted = g_string_sized_new(content.size);
    secrets_redact_part(lease->secrets, content, 0, content.size, redacted);
    return redacted->len != content.size || memcmp(redacted->str, content.data, content.size) != 0;
}

static int upload_all(struct lease *lease, struct media_file_list files, struct error *err)
{
    EACH (file, files)
        if (holds_key(lease, file->content))
            return error_set(err, "%s has a key in it", file->attachment.name);
    EACH (file, files)
        if (lease_upload(lease, file->attachment.blob, file->content, err) < 0)
            return -1;
    return 0;
}

struct action_result agent_media_attach(struct lease *lease, struct action_result result,
                                        struct media_file_list files)
{
    struct attachment *items = arena_new(lease->arena, struct attachment, files.count);
    for (size_t i = 0; i < files.count; i++)
        items[i] = files.items[i].attachment;
    struct attachment_list attachments = {items, files.count};
    struct error err;
    if (attachments_check(attachments, lease->agent->model, &err) == 0 &&
        upload_all(lease, files, &err) == 0) {
        result.attachments = attachments;
        return result;
    }
    result.outcome = OUTCOME_FAILED;
    result.output = arena_printf(lease->arena, "%s\n[The tool ran, but nothing is attached: %s.]",
                                 result.output, err.text);
    return result;
}
