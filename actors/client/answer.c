#include "actors/client/answer.h"

#include <string.h>

#include "actors/tools/offers.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"
#include "common/protocol/shape_json.h"
#include "common/schema/schema.h"

int answer_check_arguments(const struct pipeline *pipeline, const struct approval_row *request,
                           const char *arguments, struct error *err)
{
    const struct agent *agent = pipeline_agent(pipeline, request->agent);
    g_autoptr(Schema) schema = NULL;
    struct tool_offer offer;
    if (request->kind != APPROVAL_TOOL)
        return error_set(err, "only the approval of one tool call can change its arguments");
    EACH (tool, agent->tools)
        if (!schema && g_str_equal(tool->name, request->tool) && offer_of(tool, &offer))
            schema = compile_schema_text(offer.parameters, err);
    g_autoptr(json_t) parsed = parse_arguments(arguments, schema, err);
    return parsed ? 0 : -1;
}

struct msg answer_message(const struct client *client, const struct approval_row *request,
                          struct msg_answer answer, struct arena *arena)
{
    const char *user =
        arena_adopt(arena, text_from_bytes(g_get_user_name(), strlen(g_get_user_name())));
    answer.request = request->id;
    answer.by = client->uplink->addresses ? NULL : user;
    answer.worker = client->worker ? client->worker->id.text : NULL;
    return (struct msg){.type = MSG_ANSWER, .run = request->run, .answer = answer};
}

int answer_send(struct client *client, const struct approval_row *request, struct msg_answer answer,
                struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    return client_ask(client, answer_message(client, request, answer, arena), &(struct msg){0},
                      arena, err);
}
