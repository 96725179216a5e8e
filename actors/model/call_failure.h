/* call_failure.h - what went wrong with a call, whether to try again, and what to tell the user. */
#ifndef ACTORS_MODEL_CALL_FAILURE_H
#define ACTORS_MODEL_CALL_FAILURE_H
#include "actors/model/attempt.h"
#include "actors/model/ending.h"
#include "actors/model/retry.h"
#include "actors/net/http.h"
#include "common/base/loose_json.h"

/* These set the attempt's outcome, fault, error and retry_after_ms, and nothing else. */

/* The provider's own report: the body of an error status, or an error inside a success. `report`
 * is a JSON value in any vendor's form, or a string with a body that is not JSON. */
struct attempt failure_reported(const struct model *model, int status, const json_t *report,
                                struct retry_advice advice, struct arena *arena);

/* A reply that ended in a way that leaves it of no use. `reason` is the provider's word. */
struct attempt failure_of_ending(const struct model *model, enum ending ending, const char *reason,
                                 struct arena *arena);

/* A request that did not complete. `cause` is from http_send. */
struct attempt failure_of_transport(const struct model *model, struct http_result result,
                                    const char *cause, struct arena *arena);

/* Any other failure. The line starts with the provider's name. */
struct attempt failure(const struct model *model, enum attempt_outcome outcome, struct arena *arena,
                       const char *format, ...) G_GNUC_PRINTF(4, 5);
#endif
