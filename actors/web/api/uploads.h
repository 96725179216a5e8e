/* uploads.h - the files in a request's `attach`. */
#ifndef ACTORS_WEB_API_UPLOADS_H
#define ACTORS_WEB_API_UPLOADS_H
#include "actors/client/attach.h"
#include "actors/web/exchange.h"

/* `attach` is a list of {name, data}, or NULL. False if it has responded. */
bool uploads_read(struct exchange *exchange, json_t *attach, struct attached *attached);
/* Uploads the files, and then is exchange_ask. */
void uploads_then_ask(struct exchange *exchange, struct media_file_list files, struct msg request,
                      unsigned status_if_refused, exchange_callback *callback);
#endif
