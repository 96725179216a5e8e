#include "broker/core/conversations.h"

#include <string.h>

#include "broker/core/advance.h"
#include "broker/core/budgets.h"
#include "broker/core/placement.h"
#include "broker/core/requests.h"
#include "broker/core/turns.h"
#include "common/base/limits.h"
#include "common/base/text.h"

int conversations_check(const struct pipeline *pipeline, struct error *err)
{
    const struct agent *agent = pipeline->agents.items;
    if (pipeline->flow->kind != STEP_AGENT || pipeline->agents.count != 1)
        return error_set(err, "a conversation's flow is one agent");
    if (agent->command && !agent->claude_code)
        return error_set(err, "%s is a command, and cannot hold a conversation", agent->name);
    return 0;
}

static struct activation *speaker(struct run *run)
{
    return run_activation(run, "", run->pipeline->agents.items);
}

static int check_is_open(const struct run *run, enum refusal *code, struct error *err)
{
    if (!run_is_conversation(run))
        return error_set(err, "run %s is a pipeline, not a conversation", run->id);
    if (run->stopped != RUN_DONE && run->stopped != RUN_CANCELLED &&
        !(run->stopping && run->stopping->status != RUN_PAUSED))
        return 0;
    *code = REFUSAL_CLOSED;
    return error_set(err, "conversation %s is closed", run->id);
}

static int refuse_in_flight(const struct run *run, enum refusal *code, struct error *err)
{
    const char *remedy = "wait for it";
    if (run->stopped)
        remedy = "finish it with `troupe resume`";
    else if (run->pending->len)
        remedy = "answer what `troupe approvals` lists";
    *code = REFUSAL_IN_FLIGHT;
    return error_set(err,
                     "conversation %s has a turn in flight; %s, or end it with `troupe interrupt`",
                     run->id, remedy);
}

static int check_prompt(const char *text, struct error *err)
{
    if (text_is_blank(text))
        return error_set(err, "the prompt is empty");
    if (strlen(text) > TEXT_BYTES_MAX)
        return error_set(err, "the prompt is larger than %zu MiB", TEXT_BYTES_MAX / MIB);
    return 0;
}

int on_prompt(struct core *core, struct run *run, const struct msg *msg, enum refusal *code,
              struct error *err)
{
    const struct msg_prompt *prompt = &msg->prompt;
    struct ceilings ceilings = {prompt->max_nanousd, run->ceilings.batch};
    if (check_is_open(run, code, err) < 0 || check_prompt(prompt->text, err) < 0 ||
        requests_check_worker(core, run, prompt->worker, err) < 0 ||
        budgets_check(core, run->pipeline, &ceilings, err) < 0)
        return -1;
    struct activation *activation = speaker(run);
    if (activation->goal || run->stopping)
        return refuse_in_flight(run, code, err);
    /* The keys are those of whoever speaks, unless moving would end a job or a sleep. */
    bool is_settled = workers_has(core, run->worker) &&
                      (activation->alarms.jobs_running ||
                       (activation_has_alarms(activation) && !run->held_back && !run->stopped));
    const char *worker = is_settled ? run->worker : prompt->worker;
    if (run->stopped || prompt->max_nanousd.known)
        requests_resume(core, run,
                        (struct record_run_resumed){
                            worker, .ceilings = prompt->max_nanousd.known ? &ceilings : NULL});
    else
        workers_move(core, run, worker);
    /* A budget that is spent is found out as the turn asks for its first call. */
    core_emit_for(core, activation,
                  (struct record){
                      .type = RECORD_PROMPT,
                      .prompt = {PROMPT_USER, prompt->text, .once = prompt->once && !is_settled}});
    return 0;
}

bool conversations_interrupt(struct core *core, struct run *run)
{
    struct activation *activation = speaker(run);
    if (!activation->goal || run_has_finished(run) || run->stopping)
        return false;
    if (!activation->halt || activation->halt->finish != FINISH_INTERRUPTED)
        core_emit_for(
            core, activation,
            (struct record){.type = RECORD_TURN_HALTED, .turn_halted = {FINISH_INTERRUPTED}});
    if (activation_held_lease(activation))
        return true;
    placement_vacate(core, activation);
    if (activation->halt)
        turns_finish(
            core, activation->turn, 0,
            (struct record_turn_finished){activation->halt->finish, "", activation->halt->error});
    /* What paused it was that turn. */
    if (run->stopped)
        core_emit(core, run,
                  (struct record){.type = RECORD_RUN_RESUMED, .run_resumed = {run->worker}});
    return true;
}

int on_clear(struct core *core, struct run *run, UNUSED const struct msg *msg, enum refusal *code,
             struct error *err)
{
    if (check_is_open(run, code, err) < 0)
        return -1;
    struct activation *activation = speaker(run);
    if (activation_held_lease(activation) || run->working || run->stopping)
        return refuse_in_flight(run, code, err);
    conversations_interrupt(core, run);
    core_emit_for(core, activation, (struct record){.type = RECORD_CLEARED});
    placement_unpark(core, activation);
    if (run->stopped)
        core_emit(core, run,
                  (struct record){.type = RECORD_RUN_RESUMED, .run_resumed = {run->worker}});
    return 0;
}

int on_close(struct core *core, struct run *run, const struct msg *msg, UNUSED enum refusal *code,
             struct error *err)
{
    if (!run_is_conversation(run))
        return error_set(err, "run %s is a pipeline, not a conversation; `troupe cancel` ends it",
                         run->id);
    workers_offer(core, run, msg->close.worker);
    run_end(core, run, RUN_DONE, NULL);
    return 0;
}
