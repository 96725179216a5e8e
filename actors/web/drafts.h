/* drafts.h - the text of the model calls in flight, for a reader who comes in the middle of one. */
#ifndef ACTORS_WEB_DRAFTS_H
#define ACTORS_WEB_DRAFTS_H
#include "actors/client/feed.h"

struct drafts;

struct drafts *drafts_create(void);
void drafts_destroy(struct drafts *drafts);

void drafts_add(struct drafts *drafts, const struct msg *delta);
/* Opens a call's draft, or drops it. */
void drafts_note(struct drafts *drafts, const struct record *record);

/* Gives each of the run's drafts as one delta. */
void drafts_replay(const struct drafts *drafts, const char *run, delta_handler *handler,
                   void *context);
#endif
