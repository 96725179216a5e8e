/* request.c - the body of one of a run's model calls, built again from the journal. */
#include "actors/web/api/api.h"

#include "actors/recording/rebuild.h"
#include "common/protocol/blob.h"

struct downloaded {
    const struct downloaded *earlier;
    const char *hash;
    struct bytes content;
};

struct rebuilding {
    const struct msg_call_inputs *inputs;
    const struct downloaded *latest;
};

static bool is_downloaded(void *blobs, const struct blob *blob)
{
    return g_hash_table_contains(blobs, blob->hash);
}

static download_callback on_blob;

static void download_or_respond(struct exchange *exchange)
{
    const struct rebuilding *rebuilding = exchange->state;
    const struct msg_call_inputs *inputs = rebuilding->inputs;
    g_autoptr(GHashTable) blobs = g_hash_table_new(g_str_hash, g_str_equal);
    for (const struct downloaded *each = rebuilding->latest; each; each = each->earlier)
        g_hash_table_insert(blobs, (char *)each->hash, (void *)&each->content);
    const struct blob *missing =
        blob_find((struct part){msg_call_inputs_shape(), inputs}, is_downloaded, blobs);
    if (missing) {
        api_download(exchange, missing, on_blob);
        return;
    }
    struct error err;
    const char *body = rebuild_request(inputs, blobs, exchange->arena, &err);
    if (body)
        exchange_json(exchange, MHD_HTTP_OK,
                      json_pack("{ss sb}", "body", body, "checked", inputs->sha256 != NULL));
    else
        exchange_fail(exchange, MHD_HTTP_CONFLICT, "this request cannot be shown: %s", err.text);
}

static void on_blob(struct exchange *exchange, const struct blob *blob, struct bytes content)
{
    struct rebuilding *rebuilding = exchange->state;
    struct downloaded *added = arena_new(exchange->arena, struct downloaded, 1);
    *added = (struct downloaded){rebuilding->latest, blob->hash, content};
    rebuilding->latest = added;
    download_or_respond(exchange);
}

static void on_inputs(struct exchange *exchange, const struct msg *answer)
{
    if (answer->call_inputs.more) {
        exchange_fail(exchange, MHD_HTTP_CONFLICT,
                      "this request is larger than %zu MiB; `troupe show --request` prints it",
                      RESULT_BYTES_MAX / MIB);
        return;
    }
    struct rebuilding *rebuilding = exchange->state =
        arena_new(exchange->arena, struct rebuilding, 1);
    rebuilding->inputs = COPY(exchange->arena, msg_call_inputs, &answer->call_inputs);
    download_or_respond(exchange);
}

void api_request(struct exchange *exchange)
{
    struct msg request = {.type = MSG_SHOW_CALL, .run = exchange->operand, .show_call = {1}};
    if (exchange_number(exchange, "number", exchange_parameter(exchange, "number"), 1,
                        SHAPE_INT_MAX, &request.show_call.number))
        exchange_ask_pages(exchange, request, RESULT_BYTES_MAX, MHD_HTTP_NOT_FOUND, on_inputs);
}
