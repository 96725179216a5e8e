#include "actors/web/api/uploads.h"

#include <string.h>

#include "actors/connection/blob_transfer.h"

#define BASE64_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/=\r\n"

static bool read_one(struct exchange *exchange, json_t *item, struct attached *attached)
{
    const char *name, *data;
    if (json_unpack(item, "{ss ss !}", "name", &name, "data", &data) < 0) {
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST,
                      "each item of `attach` has a `name`, and its `data` in base64");
        return false;
    }
    if (data[strspn(data, BASE64_CHARACTERS)]) {
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "the `data` of %s is not base64", name);
        return false;
    }
    struct bytes content = {"", 0};
    if (*data)
        content.data = arena_adopt(exchange->arena, g_base64_decode(data, &content.size));
    struct error err;
    if (attach_content(attached, name, content, exchange->arena, &err) == 0)
        return true;
    exchange_fail(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s", err.text);
    return false;
}

bool uploads_read(struct exchange *exchange, json_t *attach, struct attached *attached)
{
    if (attach && !json_is_array(attach)) {
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "`attach` must be a list");
        return false;
    }
    for (size_t i = 0; i < json_array_size(attach); i++)
        if (!read_one(exchange, json_array_get(attach, i), attached))
            return false;
    return true;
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
    exchange_ask(exchange, request, MHD_HTTP_UNPROCESSABLE_CONTENT, go_on);
}

void uploads_then_ask(struct exchange *exchange, struct media_file_list files, struct msg request,
                      unsigned status_if_refused, exchange_callback *callback)
{
    struct uploads uploads = {files, request, status_if_refused, callback, exchange->state};
    exchange->state = arena_bytes(exchange->arena, &uploads, sizeof uploads);
    go_on(exchange, NULL);
}
