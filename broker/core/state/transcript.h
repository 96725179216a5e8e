/* transcript.h - the conversation as one participant sees it. */
#ifndef BROKER_CORE_STATE_TRANSCRIPT_H
#define BROKER_CORE_STATE_TRANSCRIPT_H
#include "broker/core/state/run.h"

/* The entries that are asked for, as many as fit a page. They borrow from the run. */
struct msg_page transcript_page(const struct turn *turn, struct msg_fetch fetch,
                                struct arena *arena);

/* Describes dropping the entries before number `keep`. False if that would drop none. */
bool transcript_trim(const struct turn *turn, size_t keep, struct record_context_trimmed *trim,
                     struct arena *arena);
/* Describes a shortening by the id of its last entry. False if it names no entry. */
bool transcript_shorten(const struct turn *turn, const struct shortening *shortening,
                        struct record_results_shortened *shortened);

/* True if the turn is sent a PDF whose tokens no provider has counted yet. */
bool transcript_has_unread_pdf(const struct turn *turn);
/* True if the turn tries again after a reply that was cut off, and has no entry of its own yet. */
bool transcript_lacks_cut_note(const struct turn *turn);

/* For a conversation between turns: the lowest run_seq among the records that decide what its
 * present agent is sent from now on, apart from the first prompt. */
int64_t transcript_first_needed(const struct activation *speaker);
#endif
