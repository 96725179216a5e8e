/* turns.h - folds the events that belong to one turn. */
#ifndef ACTORS_STORY_TURNS_H
#define ACTORS_STORY_TURNS_H
#include "actors/story/story.h"

struct story_node *story_begin_turn(struct story *story, const struct record *record);
void story_feed_turn(struct story *story, struct story_node *turn, const struct record *record);
/* Nothing is at work in the turn any longer. */
void story_stop_work(struct story *story, struct story_node *turn);
void story_attach(struct story *story, struct story_node *node, struct attachment_list attachments);
#endif
