/* download.c - fetching one of a run's blobs, which the broker gives in chunks. */
#include "actors/web/api/api.h"

#include <string.h>

struct download {
    struct blob blob;
    download_callback *callback;
    void *callers_state;
    char *data;
    size_t size; /* so far */
};

static exchange_callback on_chunk;

static void go_on(struct exchange *exchange)
{
    const struct download *download = exchange->state;
    if ((int64_t)download->size < download->blob.size) {
        exchange_ask(exchange,
                     (struct msg){.type = MSG_DOWNLOAD,
                                  .run = exchange->operand,
                                  .download = {download->blob.hash, (int64_t)download->size}},
                     MHD_HTTP_NOT_FOUND, on_chunk);
        return;
    }
    exchange->state = download->callers_state;
    download->callback(exchange, &download->blob, (struct bytes){download->data, download->size});
}

static void on_chunk(struct exchange *exchange, const struct msg *answer)
{
    struct download *download = exchange->state;
    struct bytes chunk = answer->chunk.data;
    if (!chunk.size || chunk.size > (size_t)download->blob.size - download->size) {
        exchange_fail(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "the stored file is damaged");
        return;
    }
    memcpy(download->data + download->size, chunk.data, chunk.size);
    download->size += chunk.size;
    go_on(exchange);
}

void api_download(struct exchange *exchange, const struct blob *blob, download_callback *callback)
{
    struct download *download = arena_new(exchange->arena, struct download, 1);
    *download = (struct download){.callback = callback, .callers_state = exchange->state};
    if (blob)
        download->blob = *COPY(exchange->arena, blob, blob);
    download->data = arena_new(exchange->arena, char, (size_t)download->blob.size + 1);
    exchange->state = download;
    go_on(exchange);
}

static void respond(struct exchange *exchange, UNUSED const struct blob *blob, struct bytes content)
{
    exchange_respond(
        exchange, MHD_HTTP_OK, exchange->state,
        MHD_create_response_from_buffer(content.size, (void *)content.data, MHD_RESPMEM_MUST_COPY));
}

void api_respond_with_blob(struct exchange *exchange, const struct blob *blob, const char *type)
{
    exchange->state = arena_text(exchange->arena, type);
    api_download(exchange, blob, respond);
}
