/* expand.h - ${VAR} and ${VAR:-default}, for models and URLs. */
#ifndef COMMON_PIPELINE_FILE_EXPAND_H
#define COMMON_PIPELINE_FILE_EXPAND_H
#include "common/pipeline_file/keys.h"

/* const char *. The result is journaled, so this refuses the variables in loader->secrets, which
 * must be complete by now. */
key_reader read_expanded;
#endif
