/* blob_transfer.h - sends and fetches whole blobs, for clients and for actors. */
#ifndef ACTORS_CONNECTION_BLOB_TRANSFER_H
#define ACTORS_CONNECTION_BLOB_TRANSFER_H
#include "common/protocol/blob.h"
#include "common/protocol/message.h"

/* A way to ask the broker: see client_blob_channel, and lease_blobs.h for actors. */
struct blob_channel {
    int (*ask)(void *context, struct msg request, struct msg *answer, struct arena *arena,
               struct error *err);
    void *context;
};

/* `blob` is blob_of(content). Only what the broker does not have yet is sent. */
int blob_upload(struct blob_channel channel, const struct blob *blob, struct bytes content,
                struct error *err);

/* For a caller that cannot wait: what to send after an answer that shows the blob unfinished. */
struct msg_upload blob_next_upload(const struct blob *blob, struct bytes content,
                                   const struct msg_uploaded *answer);

/* The content of a blob that the run refers to, followed by a NUL. It is put in the arena. An
 * actor's run is that of its lease. */
int blob_download(struct blob_channel channel, const char *run, const struct blob *blob,
                  struct bytes *content, struct arena *arena, struct error *err);
#endif
