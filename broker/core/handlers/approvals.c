#include "broker/core/handlers/approvals.h"

#include <string.h>

#include "broker/core/flow/advance.h"
#include "broker/core/flow/approval_requests.h"
#include "broker/core/handlers/questions.h"
#include "broker/core/handlers/run_workers.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/base/text.h"
#include "common/pipeline/builtin_tools.h"
#include "common/schema/from_text.h"

#define BY_BYTES_MAX 256

static int check_is_open(const struct approval *approval, const char *id, struct error *err)
{
    static const char *const done[] = {[VERDICT_APPROVE] = "approved",
                                       [VERDICT_REVISE] = "revised",
                                       [VERDICT_REJECT] = "rejected",
                                       [VERDICT_ANSWER] = "answered"};
    if (approval->answer)
        return error_set(err, "request %s is already answered: it was %s by %s", id,
                         done[approval->answer->verdict], approval->answer->by);
    if (approval->voided)
        return error_set(err, "request %s is void: its run or its turn has ended", id);
    return 0;
}

static int check_answer(const struct msg_answer *answer, struct error *err)
{
    if (answer->by && strlen(answer->by) > BY_BYTES_MAX)
        return error_set(err, "the name of who answers is longer than %d bytes", BY_BYTES_MAX);
    if ((answer->text && strlen(answer->text) > TEXT_BYTES_MAX) ||
        (answer->arguments && strlen(answer->arguments) > TEXT_BYTES_MAX))
        return error_set(err, "an answer may have at most %zu MiB", TEXT_BYTES_MAX / MIB);
    if (answer->arguments && answer->verdict != VERDICT_APPROVE)
        return error_set(err, "only the approval of one tool call can change its arguments");
    if (answer->verdict == VERDICT_REVISE && text_is_blank(answer->text))
        return error_set(err, "say what should change, or else approve or reject it");
    return 0;
}

/* NULL if only the tool's own server, or the participant, knows its parameters. */
static const char *parameters_of(const struct agent *agent, const char *name)
{
    EACH (tool, agent->tools) {
        if (!g_str_equal(tool->name, name))
            continue;
        const struct builtin_tool *builtin =
            tool->kind == TOOL_BUILTIN ? builtin_tool_find(name) : NULL;
        return builtin ? builtin->parameters : tool->parameters;
    }
    return NULL;
}

/* Checked before the answer is recorded, so that a slip does not use up the approval. */
static int check_arguments(const struct approval *approval, const char *arguments,
                           struct error *err)
{
    if (!arguments)
        return 0;
    if (approval->request->kind != APPROVAL_TOOL)
        return error_set(err, "only the approval of one tool call can change its arguments");
    const char *parameters = parameters_of(approval->activation->agent, approval->request->tool);
    g_autoptr(Schema) schema = parameters ? compile_schema_text(parameters, err) : NULL;
    g_autoptr(json_t) parsed = parse_arguments(arguments, schema, err);
    return parsed ? 0 : -1;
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
    /* One from before a checkpoint is closed, and is looked up only to say how. */
    const struct run *whole = approval ? NULL : run_cache_whole(core, run, err);
    if (whole)
        approval = g_hash_table_lookup(whole->approvals.by_id, given->request);
    if (!approval)
        return error_set(err, "there is no request %s", given->request);
    if (check_is_open(approval, given->request, err) < 0)
        return -1;
    if (refuse(request, REFUSAL_INVALID, check_answer(given, err)) < 0 ||
        refuse_for(request, REFUSAL_INVALID, (struct cause){CAUSE_INVALID_ARGUMENTS},
                   check_arguments(approval, given->arguments, err)) < 0)
        return -1;
    g_autofree char *by = who_answers(request->peer, given->by);
    struct record_approval_answered answer = {given->request, given->verdict, by,
                                              text_is_blank(given->text) ? NULL : given->text,
                                              given->arguments};
    if (refuse(request, REFUSAL_INVALID,
               questions_check_answer(approval->request, &answer, request->arena, err)) < 0)
        return -1;
    approvals_close(core, approval,
                    (struct record){.type = RECORD_APPROVAL_ANSWERED, .approval_answered = answer});
    bool ends_run = approval->request->kind == APPROVAL_REPLY && given->verdict == VERDICT_REJECT;
    if (!approval->activation->pending_approvals)
        run_workers_offer(core, request, given->worker, ends_run ? NEED_TO_NOTIFY : NEED_TO_RUN);
    if (approval->request->kind == APPROVAL_REPLY)
        act_on_review(core, approval->activation, &answer);
    return 0;
}
