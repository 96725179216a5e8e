#include "broker/core/handlers/submit.h"

#include <string.h>

#include "broker/core/flow/advance.h"
#include "broker/core/flow/forks.h"
#include "broker/core/flow/interpreter.h"
#include "broker/core/handlers/batch_rows.h"
#include "broker/core/handlers/conversations.h"
#include "broker/core/handlers/run_inputs.h"
#include "broker/core/handlers/run_workers.h"
#include "broker/core/handlers/runs.h"
#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/ceilings.h"
#include "broker/core/ledger/spend.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/pipeline/attachments.h"
#include "common/pipeline/pipeline.h"

#define PATH_BYTES_MAX 4096
/* Metadata is part of the run's row in every listing. */
#define METADATA_BYTES_MAX 2048

static int check_metadata(const char *metadata, struct error *err)
{
    if (!metadata)
        return 0;
    if (strlen(metadata) > METADATA_BYTES_MAX)
        return error_set(err, "the metadata is larger than %d bytes", METADATA_BYTES_MAX);
    g_autoptr(json_t) object = json_read(metadata, 0, NULL);
    bool is_valid = json_is_object(object);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        is_valid &= json_is_string(json_object_iter_value(at));
    return is_valid ? 0 : error_set(err, "the metadata must be an object whose values are strings");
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

static int check_submission(struct core *core, const struct msg *msg, struct error *err)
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
    if (submit->caller && strlen(submit->caller) > NAME_BYTES_MAX)
        return error_set(err, "the caller's name is longer than %d bytes", NAME_BYTES_MAX);
    if ((submit->batch && strlen(submit->batch) > BATCH_LABEL_BYTES_MAX) ||
        (submit->batch_row && strlen(submit->batch_row) > BATCH_LABEL_BYTES_MAX))
        return error_set(err, "batch and batch_row may have at most %d bytes",
                         BATCH_LABEL_BYTES_MAX);
    if (check_metadata(submit->metadata, err) < 0 ||
        pipeline_cache_check(core->runs.pipelines, submit->pipeline, err) < 0)
        return -1;
    if (submit->attachments.count && !submit->task && !submit->default_task)
        return error_set(err, "attachments come with a task or a prompt");
    if (attachments_check_readers(submit->attachments, submit->pipeline, err) < 0)
        return -1;
    /* A worker of an earlier version would not know to run nothing. */
    if (submit->replay &&
        (submit->fork || submit->key || g_str_equal(submit->worker, WORKER_FLEET)))
        return error_set(err, "a replay is a new run, on a private worker");
    if (submit->fork && (submit->task || submit->default_task || submit->key))
        return error_set(err, "a fork has no task or key of its own");
    return submit->task || submit->default_task || submit->fork
               ? 0
               : conversations_check(submit->pipeline, err);
}

static bool has_unknown_outcome(const struct run *run)
{
    EACH_VALUE (const struct activation, activation, run->flow.activations)
        if (activation_has_unknown_outcome(activation))
            return true;
    return g_hash_table_size(run->approvals.unknown_outcomes) > 0;
}

/* A run goes on from where it is, unless its steps have been changed or it is to be redone. A fresh
 * start must not hide a command that may already have run. */
static bool must_start_afresh(const struct run *earlier, const struct msg_submit *submit)
{
    bool is_outdated = (submit->redo && batch_row_is_stale(earlier, submit->pipeline)) ||
                       (run_can_resume(earlier) &&
                        run_check_edit(earlier, submit->pipeline, &(struct error){0}) < 0);
    return is_outdated &&
           (submit->rerun || !run_can_resume(earlier) || !has_unknown_outcome(earlier));
}

/* Continues the run that the same row of a named batch had earlier. */
static void take_up(struct core *core, struct request *request, const struct run_terms *terms)
{
    const struct msg_submit *submit = &request->msg->submit;
    struct run *run = request->run;
    bool has_new_budget = g_strcmp0(terms->ceilings.batch, run->account.ceilings.batch) != 0;
    if (run_can_resume(run)) {
        runs_resume(core, run,
                    (struct record_run_resumed){submit->worker, submit->rerun, &terms->ceilings,
                                                terms->pipeline, .clean = submit->batch != NULL});
    } else if (has_new_budget && !run->lifecycle.stopped && !run_is_running(run)) {
        /* A row that waits or sleeps will spend again, so it comes under the batch's new ceiling.
         */
        const char *worker = workers_has(core, run->worker) ? run->worker : submit->worker;
        runs_resume(core, run, (struct record_run_resumed){worker, .ceilings = &terms->ceilings});
    } else if (has_new_budget && !run->lifecycle.stopped) {
        budgets_join_batch(core, run, terms->ceilings.batch);
    } else if (run_undelivered(run)) {
        run_workers_offer(core, request, submit->worker, NEED_TO_NOTIFY);
    }
    budgets_note_user(core, run);
}

/* The worker is left out, since a client that submits again after its own restart has a new one. */
static const char *fingerprint_of(struct core *core, const struct msg_submit *submit,
                                  struct arena *arena)
{
    if (submit->fingerprint)
        return submit->fingerprint;
    struct msg body = {.type = MSG_SUBMIT, .submit = *submit};
    body.submit.worker = g_str_equal(submit->worker, WORKER_FLEET) ? WORKER_FLEET : "";
    return arena_text(arena, pipeline_cache_digest(core->runs.pipelines, &body, "").text);
}

/* `source` is the run that it is forked from, or NULL. */
static struct run *start(struct core *core, const struct request *request,
                         const struct run_terms *terms, const struct run_inputs *inputs,
                         const struct run *source)
{
    g_autoptr(Arena) arena = arena_create();
    const struct msg_submit *submit = &request->msg->submit;
    const struct ceilings *ceilings = &terms->ceilings;
    const char *task = inputs->task;
    struct record_run_started started = {
        .name = terms->pipeline->name,
        .task = task ? task : "",
        .workspace = submit->workspace,
        .worker = submit->worker,
        .group = g_str_equal(submit->worker, WORKER_FLEET) ? request->peer : NULL,
        .key = submit->key,
        .batch = submit->batch,
        .batch_row = submit->batch_row,
        .caller = submit->caller,
        .replay = submit->replay,
        .metadata = submit->metadata,
        .conversation = !task,
        .inputs = inputs->values,
        .default_task = inputs->is_default_task,
        .forked_from = source ? source->id : NULL,
        .ceilings = ceilings->max_nanousd.known || ceilings->batch ? ceilings : NULL,
        .batch_budgets = submit->batch_budgets,
        .pipeline = terms->pipeline,
        .attachments = source ? source->submission->attachments : submit->attachments,
        .fingerprint = fingerprint_of(core, submit, arena)};
    workers_expect(core, submit->worker);
    struct run *run = run_cache_start(core, request->msg->run, &started);
    budgets_note_user(core, run);
    spend_count_run(core, run);
    if (source)
        interpreter_begin_fork(core, run, source, submit->fork->from);
    return run;
}

/* A run from a journal of format 1 has no fingerprint, so its task and name stand for one. */
static bool was_started_by(struct core *core, const struct run *run,
                           const struct msg_submit *submit)
{
    g_autoptr(Arena) arena = arena_create();
    const struct record_run_started *started = run->submission;
    if (started->fingerprint)
        return g_str_equal(started->fingerprint, fingerprint_of(core, submit, arena));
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
        *earlier = run_cache_require(core, submit->fork->run, err);
        if (!*earlier || attachments_check_readers((*earlier)->submission->attachments,
                                                   submit->pipeline, err) < 0)
            return -1;
        return forks_check(*earlier, submit->pipeline, submit->fork->from, err);
    }
    if (submit->key && run_cache_find(core, NULL, submit->key, earlier, err) < 0)
        return -1;
    if (*earlier && run_is_on_fleet(*earlier) != g_str_equal(submit->worker, WORKER_FLEET))
        return error_set(
            err, "an earlier batch of this name ran %s the fleet; do the same, or use a new name",
            run_is_on_fleet(*earlier) ? "on" : "off");
    return 0;
}

static struct run *start_or_take_up(struct core *core, struct request *request, struct error *err)
{
    const struct msg_submit *submit = &request->msg->submit;
    struct run *earlier;
    if (run_workers_check(core, request, submit->worker, err) < 0 ||
        run_workers_check_variables(request, submit->pipeline, NEED_TO_RUN, err) < 0 ||
        find_earlier(core, submit, &earlier, err) < 0)
        return NULL;
    struct run_inputs inputs;
    if (refuse(request, REFUSAL_INVALID,
               run_inputs_settle(submit, submit->fork ? earlier : NULL, &inputs, request->arena,
                                 err)) < 0)
        return NULL;
    struct run_terms terms = {.pipeline = submit->pipeline};
    if (submit->ceilings)
        terms.ceilings = *submit->ceilings;
    if (!terms.ceilings.batch)
        terms.ceilings.batch = budgets_first_set(core, submit->batch_budgets);
    terms = ceilings_inherit(earlier, terms, request->arena);
    if (!submit->replay)
        terms = ceilings_bound(terms, request->arena);
    if (budgets_check(core, terms.pipeline, &terms.ceilings, &request->cause, err) < 0)
        return NULL;
    if (submit->fork || !earlier)
        return start(core, request, &terms, &inputs, earlier);
    if (!must_start_afresh(earlier, submit)) {
        request->run = earlier;
        take_up(core, request, &terms);
        return earlier;
    }
    if (earlier->lifecycle.stopped == RUN_PAUSED)
        run_end(core, earlier, RUN_CANCELLED, NULL);
    return start(core, request, &terms, &inputs, NULL);
}

int on_submit(struct core *core, struct request *request, struct error *err)
{
    struct run *run;
    if (check_submission(core, request->msg, err) < 0 ||
        run_cache_find(core, request->msg->run, NULL, &run, err) < 0)
        return -1;
    if (run && !was_started_by(core, run, &request->msg->submit)) {
        request->code = REFUSAL_CONFLICT;
        return error_set(err, "run %s was started by a different request; use a new id", run->id);
    }
    if (!run && !(run = start_or_take_up(core, request, err)))
        return -1;
    request->run = run;
    return 0;
}

int submit_rehearse(struct core *core, struct request *request, struct error *err)
{
    const struct msg_submit *submit = &request->msg->submit;
    if (check_submission(core, request->msg, err) < 0 ||
        run_workers_check(core, request, submit->worker, err) < 0 ||
        run_workers_check_variables(request, submit->pipeline, NEED_TO_RUN, err) < 0 ||
        run_inputs_settle(submit, NULL, &(struct run_inputs){0}, request->arena, err) < 0)
        return -1;
    return budgets_check(core, submit->pipeline, &(struct ceilings){0}, &request->cause, err);
}
