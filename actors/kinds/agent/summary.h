/* summary.h - the prompt that asks a model to summarise the oldest part of a transcript. No I/O.
 *
 * The transcript is quoted as text in one message, with no tools. So the request suits every API
 * and every fallback, and the model cannot mistake it for a turn to carry on with. */
#ifndef ACTORS_KINDS_AGENT_SUMMARY_H
#define ACTORS_KINDS_AGENT_SUMMARY_H
#include "actors/model/prompt.h"

/* The summary is written from this much of each result that has been blanked. */
#define SUMMARY_EXCERPT_BYTES 4096
/* About the size of what the prompt says besides what it quotes. */
#define SUMMARY_FRAMING_BYTES 1600

/* How many entries one summary covers: `most`, or as many whole steps as fit in `max_bytes`, but at
 * least one step. */
size_t summary_extent(struct entry_list entries, size_t most, int64_t max_bytes);

/* Asks for a summary of the first `count` entries, of about `summary_bytes`. What it quotes is cut
 * to about `max_bytes`. `instructions` are the agent's, or NULL. */
struct prompt summary_prompt(const char *instructions, struct entry_list entries, size_t count,
                             int64_t max_bytes, int64_t summary_bytes, struct arena *arena);
#endif
