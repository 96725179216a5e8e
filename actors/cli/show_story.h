/* show_story.h - a pipeline's turns, each under its branch, round, item or parent. */
#ifndef ACTORS_CLI_SHOW_STORY_H
#define ACTORS_CLI_SHOW_STORY_H
#include "actors/client/client.h"

int show_story(struct client *client, const struct msg_result *page, struct error *err);
#endif
