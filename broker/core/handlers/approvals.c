#include "broker/core/handlers/approvals.h"

#include <string.h>

#include "broker/core/flow/advance.h"
#include "broker/core/flow/approval_requests.h"
#include "broker/core/handlers/run_workers.h"
#include "common/base/text.h"

#define BY_BYTES_MAX 256

static int check_is_open(const struct approval *approval, const char *id, struct error *err)
{
    static const char *const done[] = {[VERDICT_APPROVE] = "approved",
                                       [VERDICT_REVISE] = "revised",
                                       [VERDICT_REJECT] = "rejected"};
    if (!approval)
        return error_set(err, "there is no request %s", id);
    if (approval->answer)
        return error_set(err, "request %s is already answered: it was %s by %s", id,
                         done[approval->answer->verdict], approval->answer->by);
    if (approval->voided)
        return error_set(err, "request %s is void: its run or its turn has ended", id);
    return 0;
}

static int check_answer(enum approval_kind kind, const struct msg_answer *answer, struct error *err)
{
    if (answer->by && strlen(answer->by) > BY_BYTES_MAX)
        return error_set(err, "the name of who answers is longer than %d bytes", BY_BYTES_MAX);
    if ((answer->text && strlen(answer->text) > TEXT_BYTES_MAX) ||
        (answer->arguments && strlen(answer->arguments) > TEXT_BYTES_MAX))
        return error_set(err, "an answer may have at most %zu MiB", TEXT_BYTES_MAX / MIB);
    if (answer->arguments && (kind != APPROVAL_TOOL || answer->verdict != VERDICT_APPROVE))
        return error_set(err, "only the approval of one tool call can change its arguments");
    if (answer->verdict == VERDICT_REVISE && text_is_blank(answer->text))
        return error_set(err, "say what should change, or else approve or reject it");
    return 0;
}

static void act_on_review(struct core *core, struct activation *activation,
                          const struct record_approval_answered *answer)
{
    if (answer->verdict == VERDICT_REVISE)
        core_emit_for(
            core, activation,
            (struct record){.type = RECORD_PROMPT, .prompt = {PROMPT_FEEDBACK, answer->text}});
    if (answer->verdict != VERDICT_REJECT)
        return;
    struct error why;
    error_set(&why, "%s rejected the reply of %s%s%s", answer->by, activation->agent->name,
              answer->text ? ": " : "", answer->text ? answer->text : "");
    run_end(core, activation->run, RUN_CANCELLED, why.text);
}

/* The name to record. One that came over TCP is recorded together with the sender's key, since only
 * the key is verified. Caller frees. */
static char *who_answers(const char *sender, const char *given)
{
    const char *key = peer_key(sender);
    if (text_is_blank(given))
        return g_strdup(key ? key : "the broker's owner");
    return key ? g_strdup_printf("%s (through %s)", given, key) : g_strdup(given);
}

int on_answer(struct core *core, struct request *request, struct error *err)
{
    struct run *run = request->run;
    const struct msg_answer *given = &request->msg->answer;
    const struct approval *approval = g_hash_table_lookup(run->approvals.by_id, given->request);
    if (check_is_open(approval, given->request, err) < 0)
        return -1;
    if (check_answer(approval->request->kind, given, err) < 0) {
        request->code = REFUSAL_INVALID;
        return -1;
    }
    g_autofree char *by = who_answers(request->peer, given->by);
    struct record_approval_answered answer = {given->request, given->verdict, by,
                                              text_is_blank(given->text) ? NULL : given->text,
                                              given->arguments};
    approvals_close(core, approval,
                    (struct record){.type = RECORD_APPROVAL_ANSWERED, .approval_answered = answer});
    if (!approval->activation->pending_approvals)
        run_workers_offer(core, request, given->worker);
    if (approval->request->kind == APPROVAL_REPLY)
        act_on_review(core, approval->activation, &answer);
    return 0;
}
