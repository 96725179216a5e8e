/* pipelines.c - the published pipelines, and starting their runs and conversations. */
#include "actors/web/api/api.h"

#include "actors/web/api/start.h"
#include "actors/web/api/uploads.h"

static json_t *describe(const struct publication *publication)
{
    const struct pipeline *pipeline = publication->pipeline;
    return json_pack("{ss ss? so sb sb sb}", "name", pipeline->name, "description",
                     pipeline->description, "input_schema", publication_input_schema(publication),
                     "needs_task", !pipeline->task && !pipeline->inputs.count, "conversations",
                     publication->conversation != NULL, "webhook", publication->webhook != NULL);
}

void api_list_pipelines(struct exchange *exchange)
{
    json_t *list = json_array();
    EACH (publication, exchange->gateway->publications)
        json_array_append_new(list, describe(publication));
    exchange_json(exchange, MHD_HTTP_OK, json_pack("{so}", "pipelines", list));
}

void api_show_pipeline(struct exchange *exchange)
{
    const struct publication *publication = start_find(exchange, exchange->operand);
    if (publication)
        exchange_json(exchange, MHD_HTTP_OK, describe(publication));
}

void api_start_run(struct exchange *exchange)
{
    struct start start = {start_find(exchange, exchange->operand)};
    json_t *attach = NULL;
    if (!start.publication ||
        !exchange_unpack(exchange, "{s?s s?o s?o s?o !}", "task", &start.task, "inputs",
                         &start.inputs, "attach", &attach, "metadata", &start.metadata) ||
        !uploads_read(exchange, attach, &start.attached) || !api_read_wait(exchange))
        return;
    start.run = start_id_from_header(exchange, exchange->path);
    start.fingerprint = start_fingerprint(exchange);
    start_run(exchange, &start, api_on_submitted);
}

void api_start_conversation(struct exchange *exchange)
{
    struct start start = {start_find(exchange, exchange->operand), .is_conversation = true};
    if (!start.publication || !exchange_unpack(exchange, "{s?o s?o !}", "inputs", &start.inputs,
                                               "metadata", &start.metadata))
        return;
    if (!start.publication->conversation) {
        exchange_fail(exchange, MHD_HTTP_CONFLICT, "%s cannot hold a conversation: %s",
                      exchange->operand, start.publication->why_no_conversation);
        return;
    }
    start.run = start_id_from_header(exchange, exchange->path);
    start.fingerprint = start_fingerprint(exchange);
    start_run(exchange, &start, api_on_submitted);
}
