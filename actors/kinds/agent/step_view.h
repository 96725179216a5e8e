/* step_view.h - reading steps out of a transcript. The loop keeps no other record of where it is,
 * so a new actor takes up a turn exactly where the last one was. */
#ifndef ACTORS_KINDS_AGENT_STEP_VIEW_H
#define ACTORS_KINDS_AGENT_STEP_VIEW_H
#include "common/protocol/types.h"

/* It points into the entries. */
struct step_view {
    const struct entry *decided; /* NULL if there is no such step */
    struct entry_list results;   /* so far */
    bool noted;
};

/* The step that starts at entry number `at`, if one does. */
struct step_view step_at(struct entry_list entries, size_t at);
/* The step that the transcript ends in, if it does. */
struct step_view step_latest(struct entry_list entries);

/* NULL once every action has its result. */
const struct action *step_next_action(const struct step_view *step);
/* The result that ended the turn, or NULL. */
const struct entry *step_ending_result(const struct step_view *step);
/* True if compaction has blanked or cut one of its results. */
bool step_is_shortened(const struct step_view *step);

/* How many of the latest steps in a row had a reply that could not be used. Only entries after
 * `after_id` count. */
int count_faulty_steps(struct entry_list entries, int64_t after_id);
#endif
