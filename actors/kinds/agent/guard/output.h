/* output.h - what a tool's result says about progress. Results are valid UTF-8. */
#ifndef ACTORS_KINDS_AGENT_GUARD_OUTPUT_H
#define ACTORS_KINDS_AGENT_GUARD_OUTPUT_H
#include <stdbool.h>

/* False for silence and for a short acknowledgement, which unrelated calls share. */
bool output_is_substantial(const char *output);

/* Removes the figures that say how long finished work took, as in "1 failed in 0.32s". Timings of
 * work that is still going on are kept, since a polling agent watches them change. Caller frees. */
char *output_without_timings(const char *output);

/* Whether it says only that there is nothing to say. */
bool output_is_silence(const char *output);
#endif
