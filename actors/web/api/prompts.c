/* prompts.c - sending a prompt to a conversation. */
#include "actors/web/api/api.h"

#include "actors/web/api/start.h"
#include "actors/web/api/uploads.h"

struct prompting {
    const char *text;
    struct attached attached;
};

static void on_taken(struct exchange *exchange, const struct msg *answer)
{
    api_respond_with_prompt(exchange, exchange->operand, answer->ok.prompt);
}

static void send_prompt(struct exchange *exchange, const struct msg *answer)
{
    const struct prompting *prompting = exchange->state;
    struct msg_prompt prompt = {.text = prompting->text,
                                .worker = exchange_worker(exchange, answer->definition.on_fleet),
                                .attachments =
                                    attached_references(&prompting->attached, exchange->arena),
                                .key = start_id_from_header(exchange, exchange->path)};
    if (prompt.worker)
        uploads_then_ask(
            exchange, prompting->attached.files,
            (struct msg){.type = MSG_PROMPT, .run = exchange->operand, .prompt = prompt},
            MHD_HTTP_CONFLICT, on_taken);
}

void api_prompt(struct exchange *exchange)
{
    struct prompting *prompting = exchange->state = arena_new(exchange->arena, struct prompting, 1);
    const char *text;
    json_t *attach = NULL;
    if (!exchange_unpack(exchange, "{ss s?o !}", "text", &text, "attach", &attach) ||
        !uploads_read(exchange, attach, &prompting->attached) || !api_read_wait(exchange))
        return;
    struct error err;
    if (!(prompting->text = attached_after(&prompting->attached, text, exchange->arena, &err)))
        exchange_fail(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s", err.text);
    else
        exchange_ask(exchange, (struct msg){.type = MSG_RECALL, .run = exchange->operand},
                     MHD_HTTP_NOT_FOUND, send_prompt);
}
