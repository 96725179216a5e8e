/* tree.h - the nodes of a story: adding and finding them, and the sums that pass up the tree. */
#ifndef ACTORS_STORY_TREE_H
#define ACTORS_STORY_TREE_H
#include "actors/story/story.h"

/* The texts are copied. */
struct story_node *tree_add(struct story *story, struct story_node *parent, enum story_kind kind,
                            const char *label, const char *text);
void tree_note(struct story *story, struct story_node *parent, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

void tree_name(struct story *story, struct story_node *node, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
struct story_node *tree_find(const struct story *story, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* The state is borrowed, and may be NULL. */
void tree_set_state(struct story *story, struct story_node *node, const char *state);
void tree_end(struct story *story, struct story_node *node, const char *state);
bool tree_is(const struct story_node *node, const char *state);
/* Replaces what a call cost. */
void tree_set_cost(struct story *story, struct story_node *call, struct story_cost cost);

/* What a turn at this place in the flow stands under. Groups and parts are added as needed. */
struct story_node *tree_place(struct story *story, const char *place);
#endif
