/* reasoning.h - the readable reasoning in what a provider sent with a reply. */
#ifndef ACTORS_STORY_REASONING_H
#define ACTORS_STORY_REASONING_H
#include "common/protocol/types.h"

/* In the arena. NULL if there is none, or it is encrypted. */
const char *story_reasoning_of(const struct reply *reply, struct arena *arena);
#endif
