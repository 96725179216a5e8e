/* routes.h - which handler a request goes to, and who may make it. openapi.json describes each. */
#ifndef ACTORS_WEB_SERVER_ROUTES_H
#define ACTORS_WEB_SERVER_ROUTES_H
#include "actors/web/exchange.h"

/* Decides from the method, the path and the headers alone. NULL after responding with a refusal. */
exchange_handler *routes_admit(struct exchange *exchange, const char *method, const char *path);
/* Runs that handler once the body has come, unless its path names a run that the token may not see.
 */
void routes_dispatch(struct exchange *exchange, exchange_handler *handler);
#endif
