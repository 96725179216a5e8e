/* turn_names.h - names for a run's turns that are the same whenever the run is repeated.
 *
 * A turn's id, and a child activation's key, hold the numbers of records, which depend on how the
 * run's branches happened to interleave. A replay finds each recorded turn by its name instead. A
 * turn that is tried again after it failed keeps its name. */
#ifndef COMMON_PIPELINE_TURN_NAMES_H
#define COMMON_PIPELINE_TURN_NAMES_H
#include "common/protocol/record.h"

struct named_turn {
    const char *name;
    int64_t calls;                     /* so far, of those that call_is_replayed accepts */
    const struct named_turn *previous; /* of the same activation, or NULL */
    int64_t number;                    /* within its activation, from 1 */
    int64_t after;                     /* the message that it follows */
};

typedef struct turn_names TurnNames;

struct turn_names *turn_names_create(void);
void turn_names_destroy(struct turn_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TurnNames, turn_names_destroy)

/* Give it each of the run's records in order. Returns the turn that the record begins or belongs
 * to, or NULL. Turns last as long as `names`. */
const struct named_turn *turn_names_feed(struct turn_names *names, const struct record *record);
/* NULL if no turn has that id. */
const struct named_turn *turn_names_find(const struct turn_names *names, int64_t id);

/* True if the call changed what its agent did next. A replay leaves out other failed attempts. */
bool call_is_replayed(const struct record_model_call *call);
#endif
