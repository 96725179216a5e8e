#include "actors/web/api/start.h"

#include "actors/web/api/uploads.h"

const struct publication *start_find(struct exchange *exchange, const char *name)
{
    const struct publication *found = publications_find(exchange->gateway->publications, name);
    if (!found)
        exchange_fail(exchange, MHD_HTTP_NOT_FOUND,
                      "no pipeline is published as \"%.64s\"; /api/pipelines lists them", name);
    return found;
}

static const char *written(struct exchange *exchange, const json_t *value, size_t flags)
{
    return value ? arena_adopt(exchange->arena, json_write(value, JSON_COMPACT | flags)) : NULL;
}

const char *start_fingerprint(struct exchange *exchange)
{
    g_autofree char *text = json_write(exchange->input, JSON_COMPACT | JSON_SORT_KEYS);
    return arena_text(exchange->arena, token_digest(text).text);
}

const char *start_id_for_key(struct exchange *exchange, const char *scope, const char *key)
{
    g_autofree char *text = g_strjoin("\n", exchange->bearer.name, scope, key, NULL);
    return arena_bytes(exchange->arena, token_digest(text).text, ID_LENGTH);
}

const char *start_id_from_header(struct exchange *exchange, const char *scope)
{
    const char *key = exchange_header(exchange, "Idempotency-Key");
    return key && *key ? start_id_for_key(exchange, scope, key) : NULL;
}

void start_submit(struct exchange *exchange, const struct start *start, struct msg_submit submit,
                  exchange_callback *callback)
{
    struct arena *arena = exchange->arena;
    struct error err;
    submit.task = attached_after(&start->attached, start->task, arena, &err);
    if (start->attached.text_bytes && !submit.task) {
        exchange_fail(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s", err.text);
        return;
    }
    if (!(submit.worker = exchange_worker(exchange, submit.worker != NULL)))
        return;
    /* As on the command line, text files can be the whole task of a pipeline that makes none. */
    bool makes_task = submit.pipeline->task || submit.pipeline->inputs.count;
    submit.default_task =
        !start->task && !start->is_conversation && !submit.fork && (makes_task || !submit.task);
    submit.inputs = written(exchange, start->inputs, 0);
    submit.metadata = written(exchange, start->metadata, JSON_SORT_KEYS);
    submit.attachments = attached_references(&start->attached, arena);
    submit.fingerprint = start->fingerprint;
    submit.caller = *exchange->bearer.name ? exchange->bearer.name : NULL;
    const char *run = start->run ? start->run : arena_text(arena, id_random().text);
    uploads_then_ask(exchange, start->attached.files,
                     (struct msg){.type = MSG_SUBMIT, .run = run, .submit = submit},
                     MHD_HTTP_UNPROCESSABLE_CONTENT, callback);
}

void start_run(struct exchange *exchange, const struct start *start, exchange_callback *callback)
{
    const struct publication *publication = start->publication;
    start_submit(exchange, start,
                 (struct msg_submit){.pipeline = start->is_conversation ? publication->conversation
                                                                        : publication->pipeline,
                                     .workspace = publication->workspace},
                 callback);
}
