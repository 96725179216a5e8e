#include "broker/core/requests.h"

#include <string.h>

#include "broker/core/advance.h"
#include "broker/core/budgets.h"
#include "broker/core/ceilings.h"
#include "broker/core/conversations.h"
#include "broker/core/forks.h"
#include "broker/core/runs.h"
#include "broker/core/workers.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"

#define PATH_BYTES_MAX 4096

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
    if (submit->fingerprint && strlen(submit->fingerprint) > NAME_BYTES_MAX)
        return error_set(err, "the fingerprint is longer than %d bytes", NAME_BYTES_MAX);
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

static bool is_running(const struct run *run)
{
    return !run->stopped &&
           (run->working || run->in_line || run->stopping || run->held[LEASE_TURN]);
}

static void take_up(struct core *core, struct run *run, const struct msg_submit *submit,
                    const struct run_terms *terms)
{
    bool has_new_budget = g_strcmp0(terms->ceilings.batch, run->ceilings.batch) != 0;
    if (can_resume(run)) {
        requests_resume(core, run,
                        (struct record_run_resumed){submit->worker, submit->rerun, &terms->ceilings,
                                                    terms->pipeline});
    } else if (has_new_budget && !run->stopped && !is_running(run)) {
        /* A row that waits or sleeps will spend again, so it comes under the batch's new ceiling.
         */
        const char *worker = workers_has(core, run->worker) ? run->worker : submit->worker;
        requests_resume(core, run,
                        (struct record_run_resumed){worker, .ceilings = &terms->ceilings});
    } else if (run_undelivered(run)) {
        workers_offer(core, run, submit->worker);
    }
    budgets_note_user(core, run);
    run_advance(core, run);
}

/* The worker is left out, since a client that submits again after its own restart has a new one. */
static const char *fingerprint_of(const struct msg_submit *submit, struct arena *arena)
{
    if (submit->fingerprint)
        return submit->fingerprint;
    struct msg body = {.type = MSG_SUBMIT, .submit = *submit};
    body.submit.worker = g_str_equal(submit->worker, WORKER_FLEET) ? WORKER_FLEET : "";
    return arena_text(arena, msg_digest(&body, "").text);
}

/* `source` is the run that it is forked from, or NULL. */
static struct run *start(struct core *core, const struct msg *msg, const struct run_terms *terms,
                         const struct run *source)
{
    g_autoptr(Arena) arena = arena_create();
    const struct msg_submit *submit = &msg->submit;
    const struct ceilings *ceilings = &terms->ceilings;
    const char *task = source ? source->submission->task : submit->task;
    struct record_run_started started = {
        .name = terms->pipeline->name,
        .task = task ? task : "",
        .workspace = submit->workspace,
        .worker = submit->worker,
        .group = g_str_equal(submit->worker, WORKER_FLEET) ? core->sender : NULL,
        .key = submit->key,
        .conversation = !task,
        .forked_from = source ? source->id : NULL,
        .ceilings = ceilings->max_nanousd.known || ceilings->batch ? ceilings : NULL,
        .pipeline = terms->pipeline,
        .fingerprint = fingerprint_of(submit, arena)};
    workers_expect(core, submit->worker);
    struct run *run = runs_start(core, msg->run, &started);
    budgets_note_user(core, run);
    if (source)
        forks_begin(core, run, source, submit->fork->from);
    run_advance(core, run);
    return run;
}

/* A run from a journal of format 1 has no fingerprint, so its task and name stand for one. */
static bool was_started_by(const struct run *run, const struct msg_submit *submit)
{
    g_autoptr(Arena) arena = arena_create();
    const struct record_run_started *started = run->submission;
    if (started->fingerprint)
        return g_str_equal(started->fingerprint, fingerprint_of(submit, arena));
    return g_str_equal(started->name, submit->pipeline->name) &&
           (submit->fork ? g_strcmp0(started->forked_from, submit->fork->run) == 0
                         : g_str_equal(started->task, submit->task ? submit->task : ""));
}

/* The source of a fork, or the latest run with the same key. There may be neither. */
static int find_earlier(struct core *core, const struct msg_submit *submit, struct run **earlier,
                        struct error *err)
{
    *earlier = NULL;
    if (submit->fork) {
        *earlier = runs_named(core, &(struct msg){.run = submit->fork->run}, err);
        return *earlier ? forks_check(*earlier, submit->pipeline, submit->fork->from, err) : -1;
    }
    if (submit->key && runs_find(core, NULL, submit->key, earlier, err) < 0)
        return -1;
    if (*earlier && run_is_on_fleet(*earlier) != g_str_equal(submit->worker, WORKER_FLEET))
        return error_set(
            err, "an earlier batch of this name ran %s the fleet; do the same, or use a new name",
            run_is_on_fleet(*earlier) ? "on" : "off");
    return 0;
}

static struct run *start_or_take_up(struct core *core, const struct msg *msg, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    const struct msg_submit *submit = &msg->submit;
    struct run *earlier;
    if (requests_check_worker(core, NULL, submit->worker, err) < 0 ||
        find_earlier(core, submit, &earlier, err) < 0)
        return NULL;
    struct run_terms terms = {.pipeline = submit->pipeline};
    if (submit->ceilings)
        terms.ceilings = *submit->ceilings;
    if (!terms.ceilings.batch)
        terms.ceilings.batch = budgets_first_set(core, submit->batch_budgets);
    terms = ceilings_inherit(earlier, terms, arena);
    if (budgets_check(core, terms.pipeline, &terms.ceilings, err) < 0)
        return NULL;
    if (submit->fork || !earlier)
        return start(core, msg, &terms, earlier);
    if (!must_start_afresh(earlier, submit)) {
        take_up(core, earlier, submit, &terms);
        return earlier;
    }
    if (earlier->stopped == RUN_PAUSED)
        run_end(core, earlier, RUN_CANCELLED, NULL);
    return start(core, msg, &terms, NULL);
}

int on_submit(struct core *core, const struct msg *msg, struct change_result *result,
              struct error *err)
{
    struct run *run;
    if (check_submission(msg, err) < 0 || runs_find(core, msg->run, NULL, &run, err) < 0)
        return -1;
    if (run && !was_started_by(run, &msg->submit)) {
        result->code = REFUSAL_CONFLICT;
        return error_set(err, "run %s was started by a different request; use a new id", run->id);
    }
    if (!run && !(run = start_or_take_up(core, msg, err)))
        return -1;
    result->run = run->id;
    return 0;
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
    g_autoptr(Arena) arena = arena_create();
    struct run_terms terms =
        ceilings_reload(run,
                        (struct run_terms){resume->pipeline ? resume->pipeline : run->pipeline,
                                           {resume->max_nanousd}},
                        arena);
    if (requests_check_worker(core, run, resume->worker, err) < 0 ||
        (resume->pipeline && check_edit(run, resume->pipeline, err) < 0) ||
        budgets_check(core, terms.pipeline, &terms.ceilings, err) < 0)
        return -1;
    bool has_news = resume->max_nanousd.known || resume->pipeline;
    if (has_news && is_running(run))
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
                                                has_news ? &terms.ceilings : NULL,
                                                resume->pipeline ? terms.pipeline : NULL});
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

int on_stop(struct core *core, UNUSED const struct msg *msg, UNUSED struct change_result *result,
            UNUSED struct error *err)
{
    core_stop(core);
    return 0;
}
