#include "broker/core/requests.h"

#include <string.h>

#include "broker/core/advance.h"
#include "broker/core/budgets.h"
#include "broker/core/conversations.h"
#include "broker/core/forks.h"
#include "broker/core/runs.h"
#include "broker/core/workers.h"
#include "common/limits.h"
#include "common/pipeline.h"
#include "common/text.h"

#define PATH_BYTES_MAX 4096

static int agree(struct core *core, const char *peer, const struct msg *msg, const struct run *run)
{
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK, .run = run->id});
    return 0;
}

int requests_check_worker(const struct core *core, const struct run *run, const char *worker,
                          struct error *err)
{
    if (core->stopping)
        return error_set(err, "the broker is stopping");
    if (run ? run_is_on_fleet(run) : g_str_equal(worker, WORKER_FLEET))
        return 0;
    if (peer_key(core->sender) || (run && g_str_equal(worker, WORKER_FLEET)))
        return error_set(err, "this run is for a private worker, so it goes on only from the "
                              "broker's own host, without --broker");
    return id_is_valid(worker) ? 0 : error_set(err, "a worker's id is 16 hexadecimal digits");
}

static int check_workspace(const struct msg_submit *submit, struct error *err)
{
    g_auto(GStrv) parts = g_strsplit(submit->workspace, "/", -1);
    bool is_absolute = submit->workspace[0] == '/';
    if (strlen(submit->workspace) > PATH_BYTES_MAX)
        return error_set(err, "the workspace's path is longer than %d bytes", PATH_BYTES_MAX);
    if (!g_str_equal(submit->worker, WORKER_FLEET))
        return is_absolute ? 0 : error_set(err, "the workspace must be an absolute path");
    if (is_absolute || g_strv_contains((const char **)parts, ".."))
        return error_set(err, "on a fleet, the workspace is a folder within each worker's; give a "
                              "relative path with no ..");
    return 0;
}

static int check_submission(const struct msg *msg, struct error *err)
{
    const struct msg_submit *submit = &msg->submit;
    if (!id_is_valid(msg->run))
        return error_set(err, "a run's id is 16 hexadecimal digits");
    if (submit->task && text_is_blank(submit->task))
        return error_set(err, "the task is empty");
    if (submit->task && strlen(submit->task) > TEXT_BYTES_MAX)
        return error_set(err, "the task is larger than %zu MiB", TEXT_BYTES_MAX / MIB);
    if (check_workspace(submit, err) < 0)
        return -1;
    if (submit->key && strlen(submit->key) > PATH_BYTES_MAX)
        return error_set(err, "the key is longer than %d bytes", PATH_BYTES_MAX);
    if (pipeline_check(submit->pipeline, err) < 0)
        return -1;
    if (submit->fork && (submit->task || submit->key))
        return error_set(err, "a fork has no task or key of its own");
    return submit->task || submit->fork ? 0 : conversations_check(submit->pipeline, err);
}

static bool can_resume(const struct run *run)
{
    return run->stopped == RUN_PAUSED || run->stopped == RUN_FAILED;
}

void requests_resume(struct core *core, struct run *run, struct record_run_resumed resumed)
{
    const struct pipeline *edited = resumed.pipeline;
    if (edited &&
        (pipeline_equals(run->pipeline, edited) || !pipeline_has_same_flow(run->pipeline, edited)))
        resumed.pipeline = NULL;
    if (run_is_on_fleet(run))
        resumed.worker = WORKER_FLEET;
    /* Its notifications may still be with the worker that it had. */
    if (!g_str_equal(run->worker, resumed.worker))
        workers_leave(core, run);
    workers_expect(core, resumed.worker);
    core_emit(core, run, (struct record){.type = RECORD_RUN_RESUMED, .run_resumed = resumed});
}

static bool has_unknown_outcome(const struct run *run)
{
    EACH_VALUE (const struct activation, activation, run->activations)
        if (activation_is_in_doubt(activation))
            return true;
    return g_hash_table_size(run->doubts) > 0;
}

/* Only a run whose steps have been changed cannot go on from where it is. A fresh start must not
 * hide a command that may already have run. */
static bool must_start_afresh(const struct run *earlier, const struct msg_submit *submit)
{
    return can_resume(earlier) && !pipeline_has_same_flow(earlier->pipeline, submit->pipeline) &&
           (submit->rerun || !has_unknown_outcome(earlier));
}

static void take_up(struct core *core, struct run *run, const struct msg_submit *submit)
{
    /* A row keeps a ceiling that it was given by itself. */
    struct ceilings ceilings = {run->ceilings.max_nanousd,
                                submit->ceilings ? submit->ceilings->batch : NULL};
    if (can_resume(run))
        requests_resume(core, run,
                        (struct record_run_resumed){submit->worker, submit->rerun, &ceilings,
                                                    submit->pipeline});
    else if (run_undelivered(run))
        workers_offer(core, run, submit->worker);
    run_advance(core, run);
}

static struct run *start(struct core *core, const struct msg *msg, struct error *err)
{
    const struct msg_submit *submit = &msg->submit;
    const struct fork *fork = submit->fork;
    struct record_run_started started = {
        .name = submit->pipeline->name,
        .task = submit->task ? submit->task : "",
        .workspace = submit->workspace,
        .worker = submit->worker,
        .group = g_str_equal(submit->worker, WORKER_FLEET) ? core->sender : NULL,
        .key = submit->key,
        .conversation = !submit->task && !fork,
        .ceilings = submit->ceilings,
        .pipeline = submit->pipeline};
    const struct run *source = fork ? runs_named(core, &(struct msg){.run = fork->run}, err) : NULL;
    /* A ceiling that the source was given by hand holds for the fork too, counted afresh. */
    struct ceilings inherited = {source ? source->ceilings.max_nanousd : (struct maybe_int){0}};
    if (fork) {
        if (!source || forks_check(source, submit->pipeline, fork->from, err) < 0)
            return NULL;
        started.task = source->submission->task;
        started.forked_from = source->id;
        if (!started.ceilings && inherited.max_nanousd.known)
            started.ceilings = &inherited;
        if (budgets_check(core, submit->pipeline, started.ceilings, err) < 0)
            return NULL;
    }
    workers_expect(core, submit->worker);
    struct run *run = runs_start(core, msg->run, &started);
    if (fork)
        forks_begin(core, run, source, fork->from);
    run_advance(core, run);
    return run;
}

int on_submit(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    const struct msg_submit *submit = &msg->submit;
    struct run *run;
    if (check_submission(msg, err) < 0 || runs_find(core, msg->run, NULL, &run, err) < 0)
        return -1;
    if (run)
        return agree(core, peer, msg, run);
    if (requests_check_worker(core, NULL, submit->worker, err) < 0 ||
        budgets_check(core, submit->pipeline, submit->ceilings, err) < 0 ||
        (submit->key && runs_find(core, NULL, submit->key, &run, err) < 0))
        return -1;
    if (run && run_is_on_fleet(run) != g_str_equal(submit->worker, WORKER_FLEET))
        return error_set(
            err, "an earlier batch of this name ran %s the fleet; do the same, or use a new name",
            run_is_on_fleet(run) ? "on" : "off");
    if (run && !must_start_afresh(run, submit)) {
        if (!g_hash_table_contains(run->origins, &core->origin))
            take_up(core, run, submit);
        return agree(core, peer, msg, run);
    }
    if (run && run->stopped == RUN_PAUSED)
        run_end(core, run, RUN_CANCELLED, NULL);
    return (run = start(core, msg, err)) ? agree(core, peer, msg, run) : -1;
}

static int check_edit(const struct run *run, const struct pipeline *edited, struct error *err)
{
    if (pipeline_check(edited, err) < 0)
        return -1;
    if (!pipeline_has_same_flow(run->pipeline, edited))
        return error_set(
            err,
            "the pipeline's steps have changed, so this run cannot go on with it; start a new one");
    return 0;
}

int on_resume(struct core *core, struct run *run, const struct msg *msg, UNUSED enum refusal *code,
              struct error *err)
{
    const struct msg_resume *resume = &msg->resume;
    struct ceilings ceilings = {resume->max_nanousd.known ? resume->max_nanousd
                                                          : run->ceilings.max_nanousd,
                                run->ceilings.batch};
    if (requests_check_worker(core, run, resume->worker, err) < 0 ||
        (resume->pipeline && check_edit(run, resume->pipeline, err) < 0) ||
        budgets_check(core, resume->pipeline ? resume->pipeline : run->pipeline, &ceilings, err) <
            0)
        return -1;
    bool has_news = resume->max_nanousd.known || resume->pipeline;
    if (has_news && !run->stopped &&
        (run->working || run->in_line || run->stopping || run->held[DUTY_TURN]))
        return error_set(err, "run %s is running; `troupe interrupt` it before you change it",
                         run->id);
    bool is_held = !run->stopped && !run->stopping && (has_news || run->held_back);
    if (resume->only_offer || !(can_resume(run) || is_held)) {
        workers_offer(core, run, resume->worker);
        return 0;
    }
    bool stays = !run->stopped && workers_has(core, run->worker);
    requests_resume(core, run,
                    (struct record_run_resumed){stays ? run->worker : resume->worker, resume->rerun,
                                                resume->max_nanousd.known ? &ceilings : NULL,
                                                resume->pipeline});
    return 0;
}

int on_interrupt(struct core *core, struct run *run, const struct msg *msg,
                 UNUSED enum refusal *code, UNUSED struct error *err)
{
    workers_offer(core, run, msg->interrupt.worker);
    if (!run_is_conversation(run) ||
        (!conversations_interrupt(core, run) && run_status(run) == RUN_SLEEPING))
        run_pause(core, run, PAUSE_INTERRUPTED);
    return 0;
}

int on_cancel(struct core *core, struct run *run, const struct msg *msg, UNUSED enum refusal *code,
              UNUSED struct error *err)
{
    workers_offer(core, run, msg->cancel.worker);
    run_end(core, run, RUN_CANCELLED, NULL);
    return 0;
}

int on_recall(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    const struct run *run = runs_named(core, msg, err);
    if (!run)
        return -1;
    core_answer(core, peer, msg,
                (struct msg){.type = MSG_DEFINITION,
                             .definition = {run->pipeline, run_is_on_fleet(run),
                                            run->submission->workspace}});
    return 0;
}

int on_stop(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    core_stop(core);
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK});
    return 0;
}
