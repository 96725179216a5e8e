#include "actors/connection/blob_transfer.h"

#include <string.h>

struct msg_upload blob_next_upload(const struct blob *blob, struct bytes content,
                                   const struct msg_uploaded *answer)
{
    int64_t offset = answer->stored;
    return (struct msg_upload){
        blob, offset, {(const char *)content.data + offset, blob_chunk_size(blob, offset)}};
}

int blob_upload(struct blob_channel channel, const struct blob *blob, struct bytes content,
                struct error *err)
{
    struct msg request = {.type = MSG_UPLOAD, .upload = {blob}};
    for (;;) {
        g_autoptr(Arena) arena = arena_create();
        struct msg answer;
        if (channel.ask(channel.context, request, &answer, arena, err) < 0)
            return -1;
        if (answer.uploaded.stored >= blob->size)
            return 0;
        request.upload = blob_next_upload(blob, content, &answer.uploaded);
    }
}

int blob_download(struct blob_channel channel, const char *run, const struct blob *blob,
                  struct bytes *content, struct arena *arena, struct error *err)
{
    char *data = arena_new(arena, char, (size_t)blob->size + 1);
    for (int64_t offset = 0; offset < blob->size; offset += (int64_t)BLOB_CHUNK_BYTES) {
        g_autoptr(Arena) scratch = arena_create();
        struct msg request = {.type = MSG_DOWNLOAD, .run = run, .download = {blob->hash, offset}};
        struct msg answer;
        if (channel.ask(channel.context, request, &answer, scratch, err) < 0)
            return -1;
        if (answer.chunk.data.size != blob_chunk_size(blob, offset))
            return error_set(err, "the journal is damaged: blob %s has the wrong size", blob->hash);
        memcpy(data + offset, answer.chunk.data.data, answer.chunk.data.size);
    }
    *content = (struct bytes){data, (size_t)blob->size};
    return 0;
}
