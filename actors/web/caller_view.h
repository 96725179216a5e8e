/* caller_view.h - what is withheld from a caller, and from the sender of a webhook. A pipeline's
 * definition is the publisher's own. So is the text of an error, which can quote a path, a command,
 * its standard error or a provider's message. For any other token these change nothing. */
#ifndef ACTORS_WEB_CALLER_VIEW_H
#define ACTORS_WEB_CALLER_VIEW_H
#include "actors/web/exchange.h"
#include "common/protocol/record.h"

/* The error, or a fixed text in its place. Both it and its cause may be NULL. */
const char *caller_view_error(const struct exchange *exchange, const char *error,
                              const struct cause *cause);

/* The same, for an error that no run records. If it is withheld, it is logged. */
const char *caller_view_refusal(const struct exchange *exchange, const char *error,
                                const struct cause *cause);

/* These return their JSON, which the caller of the function owns. */
json_t *caller_view_result(const struct exchange *exchange, const struct result *result);
json_t *caller_view_row(const struct exchange *exchange, const struct run_row *row);
json_t *caller_view_event(const struct exchange *exchange, const struct record *record);
#endif
