/* approvals.c - `troupe approvals`, `approve`, `revise`, `reject` and `answer`. */
#include "actors/cli/commands.h"

#include "actors/cli/advice.h"
#include "actors/cli/print.h"
#include "actors/cli/request.h"
#include "actors/cli/setup.h"
#include "actors/client/answer.h"

static int by_age(const void *a, const void *b)
{
    const struct approval_row *first = a;
    const struct approval_row *second = b;
    return (first->seq > second->seq) - (first->seq < second->seq);
}

static int fetch_pending(struct client *client, GArray *rows, struct arena *arena,
                         struct error *err)
{
    struct msg answer;
    if (client_ask_all(client, (struct msg){.type = MSG_APPROVALS}, &answer, arena, err) < 0)
        return -1;
    g_array_append_vals(rows, answer.pending.requests.items, (guint)answer.pending.requests.count);
    g_array_sort(rows, by_age);
    return 0;
}

int cli_approvals(const struct options *options, struct arena *arena)
{
    struct error err;
    g_autoptr(Client) client = client_open(0, &err);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct approval_row));
    if (!client || fetch_pending(client, found, arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    struct approval_row_list requests = {(const void *)found->data, found->len};
    if (options->json) {
        print_json_list(approval_row_shape(), requests.items, requests.count);
        return EXIT_DONE;
    }
    bool has_question = false, has_other = false;
    EACH (request, requests) {
        *(request_wants_text(request) ? &has_question : &has_other) = true;
        request_print(stdout, request);
        print(stdout, PLAIN, "\n");
    }
    if (has_other)
        print(stderr, DIM,
              "Answer with `troupe approve REQ`, `revise REQ TEXT` or `reject REQ [REASON]`.\n");
    if (has_question)
        print(stderr, DIM,
              "Answer a question with `troupe answer REQ TEXT`, or `reject REQ [REASON]`.\n");
    if (!requests.count)
        print(stderr, DIM, "Nothing waits for approval.\n");
    return EXIT_DONE;
}

/* Closed requests are searched too, so that a prefix cannot come to mean a different request once
 * the first one is answered. */
static const struct approval_row *find_request(struct client *client, const char *prefix,
                                               struct arena *arena, struct error *err)
{
    struct msg answer = {0};
    g_autofree char *lower = g_ascii_strdown(prefix, -1);
    if (*lower && g_str_is_ascii(lower) &&
        client_ask(client, (struct msg){.type = MSG_APPROVALS, .approvals = {lower, .all = true}},
                   &answer, arena, err) < 0)
        return NULL;
    struct approval_row_list requests = answer.pending.requests;
    if (requests.count == 1)
        return requests.items;
    if (requests.count)
        error_set(err, "several requests start with '%s'; give more of the id", prefix);
    else
        error_set(err, "there is no request '%s'; `troupe approvals` lists them", prefix);
    return NULL;
}

static int report(struct client *client, const struct approval_row *request, const char *warning,
                  struct arena *arena)
{
    struct error err;
    const struct msg_result *page =
        client_result(client, request->run, (struct msg_show){.bare = true}, arena, &err);
    if (!page)
        return complain(EXIT_FAILED, "%s", err.text);
    const struct result *result = page->result;
    if (result->reason == PAUSE_NO_WORKER && warning)
        return complain(EXIT_FAILED, "the answer is recorded, but %s and then `troupe resume %s`",
                        warning, result->id);
    if (result->pending.count)
        print(stderr, PLAIN, "answered; run %s waits for %zu more\n", result->id,
              result->pending.count);
    else if (result->status == RUN_PAUSED)
        print(stderr, PLAIN, "answered; the run is paused, and `troupe resume %s` continues it\n",
              result->id);
    else if (result->status == RUN_CANCELLED)
        print(stderr, PLAIN, "answered; run %s is cancelled\n", result->id);
    else
        print(stderr, PLAIN, "answered; `troupe resume %s` follows the run\n", result->id);
    return EXIT_DONE;
}

static int answer_request(const struct options *options, enum verdict verdict, struct arena *arena)
{
    const char *text = options->operands.count > 1 ? options->operands.items[1] : NULL;
    if (text && !g_utf8_validate(text, -1, NULL))
        return complain(EXIT_USAGE, "the text is not UTF-8");
    struct error err;
    g_autoptr(Client) client = client_open(0, &err);
    const struct approval_row *request =
        client ? find_request(client, options->operands.items[0], arena, &err) : NULL;
    const struct pipeline *pipeline =
        request ? client_pipeline(client, request->run, arena, &err) : NULL;
    if (!pipeline)
        return complain(EXIT_FAILED, "%s", err.text);

    /* A worker is offered even if the run has one now, since that one may be about to leave. */
    struct msg reply = {0};
    struct msg_answer answer = {.verdict = verdict, .text = text, .arguments = options->args};
    if (!client_worker(client, &err) ||
        answer_send(client, request, answer, &reply, arena, &err) < 0 ||
        private_worker_release(client->worker, EXIT_POLICY_DETACHED, &err) < 0) {
        int status = exit_status_of_refusal(&reply);
        return complain(status, "%s%s", status == EXIT_USAGE ? "--args: " : "", err.text);
    }
    return report(client, request, reply.ok.warning, arena);
}

int cli_approve(const struct options *options, struct arena *arena)
{
    return answer_request(options, VERDICT_APPROVE, arena);
}

int cli_revise(const struct options *options, struct arena *arena)
{
    return answer_request(options, VERDICT_REVISE, arena);
}

int cli_reject(const struct options *options, struct arena *arena)
{
    return answer_request(options, VERDICT_REJECT, arena);
}

int cli_answer(const struct options *options, struct arena *arena)
{
    return answer_request(options, VERDICT_ANSWER, arena);
}
