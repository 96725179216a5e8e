#include "actors/client/blob_channel.h"

#include "actors/client/blocking.h"

static int ask(void *client, struct msg request, struct msg *answer, struct arena *arena,
               struct error *err)
{
    return client_ask(client, request, answer, arena, err);
}

struct blob_channel client_blob_channel(struct client *client)
{
    return (struct blob_channel){ask, client};
}
