/* blobs.h - takes and gives blobs, a chunk at a time. */
#ifndef BROKER_CORE_HANDLERS_BLOBS_H
#define BROKER_CORE_HANDLERS_BLOBS_H
#include "broker/core/handlers/handler.h"

handler on_upload, on_download;

/* Refuses a request that refers to a blob which is not stored whole. */
int blobs_check_request(struct core *core, struct request *request, struct error *err);
#endif
