/* stories.h - the stories of the runs that were read most recently. */
#ifndef ACTORS_WEB_STORIES_H
#define ACTORS_WEB_STORIES_H
#include "actors/story/story.h"

struct stories;

struct stories *stories_create(void);
void stories_destroy(struct stories *stories);

/* An empty one if none is kept. It is good until the next call. */
struct story *stories_get(struct stories *stories, const char *run);
/* A pruned run's id can be used again, for a run with another story. */
void stories_note(struct stories *stories, const struct record *record);
#endif
