#include "broker/core/handlers/conversations.h"

#include <string.h>

#include "broker/core/flow/advance.h"
#include "broker/core/flow/turns.h"
#include "broker/core/handlers/run_workers.h"
#include "broker/core/handlers/runs.h"
#include "broker/core/ledger/budgets.h"
#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/base/sha256.h"
#include "common/base/text.h"
#include "common/pipeline/attachments.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

int conversations_check(const struct pipeline *pipeline, struct error *err)
{
    const struct agent *agent = pipeline_agent(pipeline, pipeline->flow->agent);
    if (pipeline->flow->kind != STEP_AGENT)
        return error_set(err, "a conversation's flow is one agent");
    if (!kind_of(agent)->can_converse)
        return error_set(err, "%s is a %s, and cannot hold a conversation", agent->name,
                         kind_of(agent)->name);
    return 0;
}

static struct activation *speaker(struct run *run)
{
    return run_activation(run, "", pipeline_agent(run->pipeline, run->pipeline->flow->agent));
}

static int check_is_open(struct request *request, struct error *err)
{
    const struct run *run = request->run;
    if (!run_is_conversation(run))
        return error_set(err, "run %s is a pipeline, not a conversation", run->id);
    if (!run_is_closed(run))
        return 0;
    request->code = REFUSAL_CLOSED;
    return error_set(err, "conversation %s is closed", run->id);
}

static int refuse_in_flight(struct request *request, struct error *err)
{
    const struct run *run = request->run;
    struct cause cause = {CAUSE_TURN_IN_FLIGHT, .status = RUN_RUNNING};
    if (run->lifecycle.stopped)
        cause.status = RUN_PAUSED;
    else if (run->approvals.pending->len)
        cause.status = RUN_WAITING;
    return refuse_for(request, REFUSAL_IN_FLIGHT, cause,
                      error_set(err, "conversation %s has a turn in flight", run->id));
}

static int check_prompt(const char *text, struct error *err)
{
    if (text_is_blank(text))
        return error_set(err, "the prompt is empty");
    if (strlen(text) > TEXT_BYTES_MAX)
        return error_set(err, "the prompt is larger than %zu MiB", TEXT_BYTES_MAX / MIB);
    return 0;
}

static const char *key_fact_name(const struct request *request)
{
    struct sha256_text digest = sha256_of_text(request->msg->prompt.key);
    return arena_printf(request->arena, "%s%s", request->run->id, digest.text);
}

static int answer_repeat(struct core *core, struct request *request, int64_t id, struct error *err)
{
    const struct run *run = request->run;
    if (id < run->skipped.run_seq && !(run = run_cache_whole(core, request->run, err)))
        return -1;
    const struct message *earlier = g_hash_table_lookup(run->conversation.messages, &id);
    const struct msg_prompt *prompt = &request->msg->prompt;
    bool is_same = earlier && g_str_equal(earlier->text, prompt->text) &&
                   earlier->attachments.count == prompt->attachments.count;
    for (size_t i = 0; is_same && i < prompt->attachments.count; i++)
        is_same = g_str_equal(earlier->attachments.items[i].blob->hash,
                              prompt->attachments.items[i].blob->hash);
    if (!is_same)
        return refuse(request, REFUSAL_CONFLICT,
                      error_set(err, "that key was used for a different prompt; use a new one"));
    request->answer.ok.prompt = earlier->id;
    return 0;
}

int on_prompt(struct core *core, struct request *request, struct error *err)
{
    struct run *run = request->run;
    const struct msg_prompt *prompt = &request->msg->prompt;
    struct ceilings ceilings = {prompt->max_nanousd, run->account.ceilings.batch};
    if (prompt->key && strlen(prompt->key) > NAME_BYTES_MAX)
        return error_set(err, "the key is longer than %d bytes", NAME_BYTES_MAX);
    const char *key_name = prompt->key ? key_fact_name(request) : NULL;
    struct prompt_key_fact used;
    if (key_name && core_get_fact(core, FACT_PROMPT_KEY, key_name, prompt_key_fact_shape(), &used,
                                  request->arena))
        return answer_repeat(core, request, used.prompt, err);
    if (check_is_open(request, err) < 0 ||
        refuse(request, REFUSAL_INVALID, check_prompt(prompt->text, err)) < 0 ||
        refuse(request, REFUSAL_INVALID,
               attachments_check_readers(prompt->attachments, run->pipeline, err)) < 0 ||
        run_workers_check(core, request, prompt->worker, err) < 0 ||
        budgets_check(core, run->pipeline, &ceilings, &request->cause, err) < 0)
        return -1;
    struct activation *activation = speaker(run);
    if (activation->messages.prompt || run->lifecycle.stopping)
        return refuse_in_flight(request, err);
    /* The run moves to the sender's worker, and so uses the sender's keys, unless its present
     * worker is running one of its jobs or keeping it while it sleeps. */
    bool keeps_worker =
        workers_has(core, run->worker) &&
        (activation->jobs.running ||
         (activation_may_wake(activation) && !run->lifecycle.held_back && !run->lifecycle.stopped));
    if (!keeps_worker && run_workers_check_variables(request, run->pipeline, NEED_TO_RUN, err) < 0)
        return -1;
    const char *worker = keeps_worker ? run->worker : prompt->worker;
    if (run->lifecycle.stopped || prompt->max_nanousd.known)
        runs_resume(core, run,
                    (struct record_run_resumed){
                        worker, .ceilings = prompt->max_nanousd.known ? &ceilings : NULL});
    else
        leases_move_run(core, run, worker);
    request->answer.ok.prompt = run->run_seq + 1;
    if (key_name)
        core_put_fact(core, FACT_PROMPT_KEY, key_name, run, prompt_key_fact_shape(),
                      &(struct prompt_key_fact){request->answer.ok.prompt});
    /* A budget that is spent is found out as the turn asks for its first call. */
    core_emit_for(
        core, activation,
        (struct record){.type = RECORD_PROMPT,
                        .prompt = {PROMPT_USER, prompt->text, .once = prompt->once && !keeps_worker,
                                   .attachments = prompt->attachments, .key = prompt->key}});
    return 0;
}

bool conversations_interrupt(struct core *core, struct run *run)
{
    struct activation *activation = speaker(run);
    if (!activation->messages.prompt || run_has_finished(run) || run->lifecycle.stopping)
        return false;
    if (!activation->trouble.halt || activation->trouble.halt->finish != FINISH_INTERRUPTED ||
        activation->trouble.halt->reason)
        core_emit_for(
            core, activation,
            (struct record){.type = RECORD_TURN_HALTED, .turn_halted = {FINISH_INTERRUPTED}});
    if (activation_held_lease(activation))
        return true;
    leases_vacate(core, activation);
    if (activation->trouble.halt)
        turns_finish(core, activation->turn, 0,
                     (struct record_turn_finished){activation->trouble.halt->finish, "",
                                                   activation->trouble.halt->error,
                                                   .cause = activation->trouble.halt->cause});
    /* That turn is what had paused the run, so the run can go on. */
    if (run->lifecycle.stopped)
        core_emit(core, run,
                  (struct record){.type = RECORD_RUN_RESUMED, .run_resumed = {run->worker}});
    return true;
}

int on_clear(struct core *core, struct request *request, struct error *err)
{
    struct run *run = request->run;
    if (check_is_open(request, err) < 0)
        return -1;
    struct activation *activation = speaker(run);
    if (activation_held_lease(activation) || run->live.working || run->lifecycle.stopping)
        return refuse_in_flight(request, err);
    conversations_interrupt(core, run);
    core_emit_for(core, activation, (struct record){.type = RECORD_CLEARED});
    actor_pool_unpark(core, activation);
    if (run->lifecycle.stopped)
        core_emit(core, run,
                  (struct record){.type = RECORD_RUN_RESUMED, .run_resumed = {run->worker}});
    return 0;
}

int on_close(struct core *core, struct request *request, struct error *err)
{
    struct run *run = request->run;
    if (!run_is_conversation(run))
        return refuse_for(request, REFUSAL_OTHER, (struct cause){CAUSE_NOT_CONVERSATION},
                          error_set(err, "run %s is a pipeline, not a conversation", run->id));
    if (runs_check_not_ended(request, RUN_DONE, err) < 0)
        return -1;
    run_workers_offer(core, request, request->msg->close.worker, NEED_TO_NOTIFY);
    run_end(core, run, RUN_DONE, NULL);
    return 0;
}
