#include "actors/web/adapters/run_output.h"

#include "actors/web/caller_view.h"

static const char *text_of(const struct result *result, struct arena *arena)
{
    GString *text = g_string_new(NULL);
    EACH (output, result->outputs)
        if (output->kind == OUTPUT_FINAL)
            g_string_append(g_string_append(text, text->len ? "\n\n" : ""), output->text);
    return arena_adopt(arena, g_string_free(text, FALSE));
}

static void fail(struct exchange *exchange, const struct result *result)
{
    const char *colon = result->error ? ": " : "";
    const char *error =
        result->error ? caller_view_error(exchange, result->error, result->cause) : "";
    if (result->status == RUN_PAUSED)
        exchange_fail(exchange,
                      result->reason == PAUSE_BUDGET ? MHD_HTTP_PAYMENT_REQUIRED
                                                     : MHD_HTTP_CONFLICT,
                      "run %s is paused (%s) until an operator resumes it%s%s", result->id,
                      pause_reason_names[result->reason], colon, error);
    else if (result->status == RUN_CANCELLED)
        exchange_fail(exchange, MHD_HTTP_CONFLICT, "run %s was cancelled%s%s", result->id, colon,
                      error);
    else
        exchange_fail(exchange, MHD_HTTP_BAD_GATEWAY, "run %s failed%s%s", result->id, colon,
                      error);
}

static void on_resumed(struct exchange *exchange, UNUSED const struct msg *answer)
{
    run_output_await(exchange);
}

/* The gateway's worker can die under a request that waits. */
static void resume(struct exchange *exchange, struct awaited *awaited)
{
    const char *worker = exchange_worker(exchange, false);
    awaited->has_resumed = true;
    if (worker)
        exchange_ask(exchange,
                     (struct msg){.type = MSG_RESUME, .run = awaited->run, .resume = {worker}},
                     MHD_HTTP_SERVICE_UNAVAILABLE, on_resumed);
}

static void on_stopped(struct exchange *exchange, const struct msg *answer)
{
    struct awaited *awaited = exchange->state;
    const struct result *result = answer->result.result;
    if (answer->result.more)
        exchange_fail(exchange, MHD_HTTP_CONFLICT, "the result of run %s is larger than %zu MiB",
                      result->id, RESULT_BYTES_MAX / MIB);
    else if (result->status == RUN_DONE)
        awaited->on_done(exchange, result, text_of(result, exchange->arena));
    else if (result->status == RUN_PAUSED && result->reason == PAUSE_NO_WORKER &&
             !awaited->has_resumed)
        resume(exchange, awaited);
    else
        fail(exchange, result);
}

void run_output_await(struct exchange *exchange)
{
    const struct awaited *awaited = exchange->state;
    struct msg_show show = {
        .wait = true, .brief = true, .until = UNTIL_NO_WORK, .past_approvals = true};
    exchange_ask_pages(exchange, (struct msg){.type = MSG_SHOW, .run = awaited->run, .show = show},
                       RESULT_BYTES_MAX, MHD_HTTP_NOT_FOUND, on_stopped);
}
