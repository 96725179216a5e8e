/* parameters.h - a tool's input schema, in a form that model APIs accept. No I/O. */
#ifndef ACTORS_TOOLS_MCP_PARAMETERS_H
#define ACTORS_TOOLS_MCP_PARAMETERS_H
#include "common/base/loose_json.h"

/* One refused schema fails the whole request to the model, so constraints are given up where they
 * must be: the server checks the arguments anyway. Accepts any value, and NULL. Caller frees. */
char *parameters_for_model(const json_t *input_schema);
#endif
