#include "broker/core/approvals.h"

#include <string.h>

#include "broker/core/advance.h"
#include "broker/core/placement.h"
#include "broker/core/result.h"
#include "common/base/limits.h"
#include "common/base/text.h"

#define BY_BYTES_MAX 256

void approvals_request(struct core *core, const struct lease *lease, int64_t report,
                       struct record_approval_requested request)
{
    const struct run *run = lease->turn->activation->run;
    struct id id = core_new_id(core);
    request.id = id.text;
    core_emit_on(core, lease, report,
                 (struct record){.type = RECORD_APPROVAL_REQUESTED, .approval_requested = request});
    struct approval_row row = result_approval(g_hash_table_lookup(run->approvals, id.text));
    core_put_fact(core, FACT_PENDING, id.text, run, approval_row_shape(), &row);
    row.arguments = row.text = NULL;
    row.calls.count = 0;
    core_put_fact(core, FACT_REQUEST, id.text, run, approval_row_shape(), &row);
}

static void close_request(struct core *core, const struct approval *approval, struct record record)
{
    const struct activation *activation = approval->activation;
    core_emit_for(core, activation, record);
    core_put_fact(core, FACT_PENDING, approval->request->id, NULL, NULL, NULL);
    if (activation_held_lease(activation))
        core_send(core, activation->turn->lease->actor, (struct msg){.type = MSG_NUDGE});
}

void approvals_void(struct core *core, struct run *run, const struct activation *activation)
{
    for (guint i = run->pending->len; i-- > 0;) {
        const struct approval *approval = run->pending->pdata[i];
        if (!activation || approval->activation == activation)
            close_request(core, approval,
                          (struct record){.type = RECORD_APPROVAL_VOIDED,
                                          .approval_voided = {approval->request->id}});
    }
}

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

/* A key vouches for the name that it gives, as a gateway does for its users. Caller frees. */
static char *who_answers(const char *sender, const char *given)
{
    const char *key = peer_key(sender);
    if (text_is_blank(given))
        return g_strdup(key ? key : "the broker's owner");
    return key ? g_strdup_printf("%s (through %s)", given, key) : g_strdup(given);
}

int on_answer(struct core *core, struct run *run, const struct msg *msg, enum refusal *code,
              struct error *err)
{
    const struct msg_answer *given = &msg->answer;
    const struct approval *approval = g_hash_table_lookup(run->approvals, given->request);
    if (check_is_open(approval, given->request, err) < 0)
        return -1;
    if (check_answer(approval->request->kind, given, err) < 0) {
        *code = REFUSAL_INVALID;
        return -1;
    }
    g_autofree char *by = who_answers(core->sender, given->by);
    struct record_approval_answered answer = {given->request, given->verdict, by,
                                              text_is_blank(given->text) ? NULL : given->text,
                                              given->arguments};
    close_request(core, approval,
                  (struct record){.type = RECORD_APPROVAL_ANSWERED, .approval_answered = answer});
    if (!approval->activation->pending)
        workers_offer(core, run, given->worker);
    if (approval->request->kind == APPROVAL_REPLY)
        act_on_review(core, approval->activation, &answer);
    return 0;
}
