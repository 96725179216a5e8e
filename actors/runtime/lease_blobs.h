/* lease_blobs.h - an actor's access to the blobs of its run. Each fails if the lease is taken back.
 */
#ifndef ACTORS_RUNTIME_LEASE_BLOBS_H
#define ACTORS_RUNTIME_LEASE_BLOBS_H
#include "actors/runtime/lease.h"

/* `blob` is blob_of(content). A report may then refer to it. */
int lease_upload(struct lease *lease, const struct blob *blob, struct bytes content,
                 struct error *err);
/* The content, followed by a NUL, is put in the arena. */
int lease_download(struct lease *lease, const struct blob *blob, struct bytes *content,
                   struct arena *arena, struct error *err);
#endif
