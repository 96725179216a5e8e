/* assets.h - the files that are built into the program. */
#ifndef ACTORS_WEB_SERVER_ASSETS_H
#define ACTORS_WEB_SERVER_ASSETS_H
#include "actors/web/exchange.h"

/* A name is a path from this folder. */
bool assets_have(const char *name);

/* Responds with the one that the exchange's operand names. */
exchange_handler assets_serve;
exchange_handler assets_serve_openapi;
#endif
