/* story.c - a run's story. The gateway keeps those that were read lately, and folds in only the
 * events that are new. */
#include "actors/web/api/api.h"

#include "actors/story/story_json.h"

struct reading {
    int64_t after, node, file; /* the last two are -1 if they were not asked for */
    int64_t asked_after;
};

static void respond(struct exchange *exchange, const struct story *story)
{
    struct reading *reading = exchange->state;
    const struct story_node *node = reading->node >= 0 && reading->node < story->nodes->len
                                        ? story->nodes->pdata[reading->node]
                                        : NULL;
    if (!story->pipeline) {
        exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "there is no run %s", exchange->operand);
    } else if (reading->node < 0) {
        exchange_json(exchange, MHD_HTTP_OK, story_to_json(story, reading->after));
    } else if (!node || reading->file >= (int64_t)node->attachments.count) {
        exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "the story has no such node or file");
    } else if (reading->file < 0) {
        exchange_json(exchange, MHD_HTTP_OK, story_node_to_json(node));
    } else {
        api_respond_with_blob(exchange, node->attachments.items[reading->file].blob,
                              "application/octet-stream");
    }
}

static void read_on(struct exchange *exchange);

static void on_history(struct exchange *exchange, const struct msg *answer)
{
    const struct reading *reading = exchange->state;
    struct story *story = stories_get(exchange->gateway->stories, exchange->operand);
    /* It was dropped meanwhile, so this page would leave a gap. */
    if (story->seq < reading->asked_after) {
        read_on(exchange);
        return;
    }
    g_autoptr(Arena) arena = arena_create();
    EACH (event, answer->events.events) {
        struct record record;
        struct error err;
        if (record_unpack(*event, &record, arena, &err) < 0) {
            exchange_fail(exchange, MHD_HTTP_BAD_GATEWAY, "%s", err.text);
            return;
        }
        story_feed(story, &record);
    }
    if (answer->events.more)
        read_on(exchange);
    else
        respond(exchange, story);
}

static void read_on(struct exchange *exchange)
{
    struct reading *reading = exchange->state;
    reading->asked_after = stories_get(exchange->gateway->stories, exchange->operand)->seq;
    exchange_ask(exchange,
                 (struct msg){.type = MSG_HISTORY,
                              .run = exchange->operand,
                              .history = {reading->asked_after}},
                 MHD_HTTP_NOT_FOUND, on_history);
}

static bool read_index(struct exchange *exchange, const char *name, int64_t *index)
{
    return exchange_number(exchange, name, exchange_parameter(exchange, name), 0, SHAPE_INT_MAX,
                           index);
}

void api_story(struct exchange *exchange)
{
    struct reading *reading = exchange->state = arena_new(exchange->arena, struct reading, 1);
    reading->node = reading->file = -1;
    if (read_index(exchange, "after", &reading->after) &&
        read_index(exchange, "node", &reading->node) &&
        read_index(exchange, "file", &reading->file))
        read_on(exchange);
}
