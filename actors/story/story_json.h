/* story_json.h - a story as the HTTP API gives it. The caller owns each result. */
#ifndef ACTORS_STORY_STORY_JSON_H
#define ACTORS_STORY_STORY_JSON_H
#include "actors/story/story.h"
#include "common/base/json.h"

/* The nodes that events later than `after` have changed. Tools and jobs come without their output,
 * and with only the start of their arguments. */
json_t *story_to_json(const struct story *story, int64_t after);
/* One node, in full. */
json_t *story_node_to_json(const struct story_node *node);
#endif
