#include "actors/runtime/lease_blobs.h"

#include "actors/connection/blob_transfer.h"

static int ask(void *mailbox, struct msg request, struct msg *answer, struct arena *arena,
               struct error *err)
{
    *answer = mailbox_ask(mailbox, request, arena);
    if (answer->type == MSG_REFUSED)
        return error_set(err, "%s", answer->refused.error);
    return answer->type == MSG_HALT ? error_set(err, "the turn was stopped") : 0;
}

int lease_upload(struct lease *lease, const struct blob *blob, struct bytes content,
                 struct error *err)
{
    return blob_upload((struct blob_channel){ask, lease->mailbox}, blob, content, err);
}

int lease_download(struct lease *lease, const struct blob *blob, struct bytes *content,
                   struct arena *arena, struct error *err)
{
    return blob_download((struct blob_channel){ask, lease->mailbox}, NULL, blob, content, arena,
                         err);
}
