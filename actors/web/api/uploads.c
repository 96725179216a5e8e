#include "actors/web/api/uploads.h"

#include <string.h>

#include "actors/connection/blob_transfer.h"

#define BASE64_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/=\r\n"

int uploads_decode(struct attached *attached, const char *name, const char *data,
                   struct arena *arena, struct error *err)
{
    if (data[strspn(data, BASE64_CHARACTERS)])
        return error_set(err, "the `data` of %s is not base64", name);
    struct bytes content = {"", 0};
    if (*data)
        content.data = arena_adopt(arena, g_base64_decode(data, &content.size));
    return attach_content(attached, name, content, arena, err);
}

static int read_one(json_t *item, struct attached *attached, struct arena *arena, struct error *err)
{
    const char *name, *data;
    if (json_unpack(item, "{ss ss !}", "name", &name, "data", &data) < 0)
        return error_set(err, "each item of `attach` has a `name`, and its `data` in base64");
    return uploads_decode(attached, name, data, arena, err);
}

bool uploads_read(struct exchange *exchange, json_t *attach, struct attached *attached)
{
    struct error err;
    int status = attach && !json_is_array(attach) ? error_set(&err, "`attach` must be a list") : 0;
    for (size_t i = 0; status == 0 && i < json_array_size(attach); i++)
        status = read_one(json_array_get(attach, i), attached, exchange->arena, &err);
    if (status < 0)
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "%s", err.text);
    return status == 0;
}

struct uploads {
    struct media_file_list left;
    struct msg request;
    unsigned status_if_refused;
    exchange_callback *callback;
    void *state; /* the handler's */
};

/* `answer` is to the latest upload of the first file that is left, or NULL. */
static void go_on(struct exchange *exchange, const struct msg *answer)
{
    struct uploads *uploads = exchange->state;
    if (answer && answer->uploaded.stored >= uploads->left.items->attachment.blob->size) {
        uploads->left = (struct media_file_list){uploads->left.items + 1, uploads->left.count - 1};
        answer = NULL;
    }
    if (!uploads->left.count) {
        exchange->state = uploads->state;
        exchange_ask(exchange, uploads->request, uploads->status_if_refused, uploads->callback);
        return;
    }
    const struct media_file *file = uploads->left.items;
    struct msg request = {.type = MSG_UPLOAD, .upload = {file->attachment.blob}};
    if (answer)
        request.upload = blob_next_upload(file->attachment.blob, file->content, &answer->uploaded);
    exchange_ask(exchange, request, MHD_HTTP_BAD_REQUEST, go_on);
}

void uploads_then_ask(struct exchange *exchange, struct media_file_list files, struct msg request,
                      unsigned status_if_refused, exchange_callback *callback)
{
    struct uploads uploads = {files, request, status_if_refused, callback, exchange->state};
    exchange->state = arena_bytes(exchange->arena, &uploads, sizeof uploads);
    go_on(exchange, NULL);
}
