/* pictures.c - a task's attachment, which its client uploads before the run and reads back after.
 */
#include "tests/sim/sim.h"

#include <string.h>

#include "common/protocol/blob.h"

/* So few that clients often upload the same blob at once. */
#define DIFFERENT_PICTURES 2

struct picture {
    struct bytes content;
    struct blob blob;
    struct attachment attachment;
    int64_t uploaded, downloaded;
};

struct picture *picture_invent(struct world *world, const struct pipeline *pipeline)
{
    EACH (agent, pipeline->agents)
        if (agent->claude_code)
            return NULL;
    /* Few worlds have a second chunk, which is slow to hash. */
    size_t size = world->seed % 16 ? 100 : BLOB_CHUNK_BYTES + 100;
    char *content = arena_alloc(world->arena, 1, size);
    memset(content, 'a' + pick(world, DIFFERENT_PICTURES), size);
    content[size - 1] = '.';
    struct picture *picture = arena_new(world->arena, struct picture, 1);
    picture->content = (struct bytes){content, size};
    picture->blob = blob_of(picture->content, world->arena);
    picture->attachment = (struct attachment){"picture.png", MEDIA_PNG, &picture->blob, 1, 1};
    return picture;
}

struct picture *picture_for_fork(struct world *world, const struct picture *source)
{
    if (!source)
        return NULL;
    struct picture *picture = arena_new(world->arena, struct picture, 1);
    *picture = *source;
    picture->downloaded = 0;
    return picture;
}

struct attachment_list picture_attachments(const struct picture *picture)
{
    return (struct attachment_list){picture ? &picture->attachment : NULL, picture != NULL};
}

static struct bytes chunk_at(const struct picture *picture, int64_t offset)
{
    return (struct bytes){(const char *)picture->content.data + offset,
                          blob_chunk_size(&picture->blob, offset)};
}

bool picture_next_upload(const struct picture *picture, struct msg *request)
{
    if (!picture || picture->uploaded == picture->blob.size)
        return false;
    *request = (struct msg){
        .type = MSG_UPLOAD,
        .upload = {&picture->blob, picture->uploaded, chunk_at(picture, picture->uploaded)}};
    return true;
}

bool picture_next_download(const struct picture *picture, struct msg *request)
{
    if (!picture || picture->downloaded == picture->blob.size)
        return false;
    *request =
        (struct msg){.type = MSG_DOWNLOAD, .download = {picture->blob.hash, picture->downloaded}};
    return true;
}

void picture_take_answer(const struct world *world, struct picture *picture,
                         const struct msg *answer)
{
    if (answer->type == MSG_UPLOADED) {
        picture->uploaded = answer->uploaded.stored;
        return;
    }
    if (answer->type != MSG_CHUNK) {
        world_fail(world, "a picture was refused: %s", answer->refused.error);
        return;
    }
    struct bytes sent = chunk_at(picture, picture->downloaded);
    struct bytes received = answer->chunk.data;
    if (received.size != sent.size || memcmp(received.data, sent.data, sent.size) != 0)
        world_fail(world, "a picture came back changed");
    picture->downloaded += (int64_t)sent.size;
}
