#include "actors/recording/fetch.h"

#include "actors/client/blob_channel.h"
#include "actors/recording/rebuild.h"
#include "actors/recording/recorder.h"

struct download {
    struct client *client;
    const char *run;
    GHashTable *blobs;
    struct arena *arena;
    struct error *err;
};

static bool download_blob(void *context, const struct blob *blob)
{
    struct download *download = context;
    if (g_hash_table_contains(download->blobs, blob->hash))
        return true;
    struct bytes *content = arena_new(download->arena, struct bytes, 1);
    g_hash_table_insert(download->blobs, (char *)blob->hash, content);
    return blob_download(client_blob_channel(download->client), download->run, blob, content,
                         download->arena, download->err) == 0;
}

const struct msg_call_inputs *fetch_call_inputs(struct client *client, const char *run,
                                                int64_t number, struct arena *arena,
                                                struct error *err)
{
    struct msg *answer = arena_new(arena, struct msg, 1);
    struct msg request = {.type = MSG_SHOW_CALL, .run = run, .show_call = {number}};
    return client_ask_all(client, request, answer, arena, err) < 0 ? NULL : &answer->call_inputs;
}

const char *fetch_request(struct client *client, const char *run,
                          const struct msg_call_inputs *inputs, struct arena *arena,
                          struct error *err)
{
    g_autoptr(Arena) scratch = arena_create();
    g_autoptr(GHashTable) blobs = g_hash_table_new(g_str_hash, g_str_equal);
    if (blob_find((struct part){msg_call_inputs_shape(), inputs}, download_blob,
                  &(struct download){client, run, blobs, scratch, err}))
        return NULL;
    return rebuild_request(inputs, blobs, arena, err);
}

struct recording *fetch_recording(struct client *client, const char *run, struct error *err)
{
    g_autoptr(Recorder) recorder = recorder_create();
    if (client_read_history(client, run, SHAPE_INT_MAX, recorder_feed, recorder, err) < 0)
        return NULL;
    return recorder_finish(recorder, err);
}

int fetch_recording_blobs(struct client *client, struct recording *recording, struct error *err)
{
    struct download download = {client, recording->run.run, recording->blobs, recording->arena,
                                err};
    return recording_find_blob(recording, download_blob, &download) ? -1 : 0;
}
