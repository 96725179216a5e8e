/* estimate.h - an upper bound on the tokens of a request, which no tokenizer is needed for: a
 * token is never less than a byte. */
#ifndef COMMON_ESTIMATE_H
#define COMMON_ESTIMATE_H
#include "common/protocol/types.h"

/* Where one of the entries holds a provider's own count, only what came after it is estimated. */
int64_t estimate_input_tokens(const struct agent *agent, struct entry_list entries);
#endif
