/* request.h - a request for approval, shown in full. */
#ifndef ACTORS_CLI_REQUEST_H
#define ACTORS_CLI_REQUEST_H
#include <stdio.h>

#include "common/protocol/types.h"

void request_print(FILE *stream, const struct approval_row *request);
/* True for a question that takes an answer, and not only a yes or a no. */
bool request_wants_text(const struct approval_row *request);
#endif
