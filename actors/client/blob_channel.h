/* blob_channel.h - lets a client that may wait call blob_upload and blob_download. */
#ifndef ACTORS_CLIENT_BLOB_CHANNEL_H
#define ACTORS_CLIENT_BLOB_CHANNEL_H
#include "actors/client/client.h"
#include "actors/connection/blob_transfer.h"

struct blob_channel client_blob_channel(struct client *client);
#endif
