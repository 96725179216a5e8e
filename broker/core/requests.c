#include "broker/core/requests.h"

#include <string.h>

#include "broker/core/advance.h"
#include "broker/core/result.h"
#include "common/limits.h"
#include "common/pipeline.h"
#include "common/text.h"

/* Past this the oldest is forgotten. If it still lives, it asks again. */
#define WAITERS_MAX 256
#define PATH_BYTES_MAX 4096

static int agree(struct core *core, const char *peer, const struct msg *msg, const struct run *run)
{
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK, .run = run->id});
    return 0;
}

static int check_can_take_work(const struct core *core, const char *worker, struct error *err)
{
    if (core->stopping)
        return error_set(err, "the broker is stopping");
    return id_is_valid(worker) ? 0 : error_set(err, "a worker's id is 16 hexadecimal digits");
}

static int check_submission(const struct msg *msg, struct error *err)
{
    const struct msg_submit *submit = &msg->submit;
    if (!id_is_valid(msg->run))
        return error_set(err, "a run's id is 16 hexadecimal digits");
    if (text_is_blank(submit->task))
        return error_set(err, "the task is empty");
    if (strlen(submit->task) > TEXT_BYTES_MAX)
        return error_set(err, "the task is larger than %zu MiB", TEXT_BYTES_MAX / MIB);
    if (submit->workspace[0] != '/' || strlen(submit->workspace) > PATH_BYTES_MAX)
        return error_set(err, "the workspace must be an absolute path");
    if (submit->key && strlen(submit->key) > PATH_BYTES_MAX)
        return error_set(err, "the key is longer than %d bytes", PATH_BYTES_MAX);
    return pipeline_check(submit->pipeline, err);
}

/* A worker serves one command, so a run that has had this worker has had this request. */
static bool can_resume(const struct run *run, const char *worker)
{
    return (run->stopped == RUN_PAUSED || run->stopped == RUN_FAILED) &&
           strcmp(run->worker, worker) != 0;
}

static void resume(struct core *core, struct run *run, const struct msg_resume *request)
{
    if (!can_resume(run, request->worker))
        return;
    const struct pipeline *edited = request->pipeline;
    if (edited &&
        (pipeline_equals(run->pipeline, edited) || !pipeline_has_same_flow(run->pipeline, edited)))
        edited = NULL;
    core_emit(core, run,
              (struct record){.type = RECORD_RUN_RESUMED,
                              .run_resumed = {request->worker, request->rerun, edited}});
    run_advance(core, run);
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
    return can_resume(earlier, submit->worker) &&
           !pipeline_has_same_flow(earlier->pipeline, submit->pipeline) &&
           (submit->rerun || !has_unknown_outcome(earlier));
}

int on_submit(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    const struct msg_submit *submit = &msg->submit;
    struct run *run;
    if (check_submission(msg, err) < 0 || core_find_run(core, msg->run, NULL, &run, err) < 0)
        return -1;
    if (run)
        return agree(core, peer, msg, run);
    if (check_can_take_work(core, submit->worker, err) < 0 ||
        (submit->key && core_find_run(core, NULL, submit->key, &run, err) < 0))
        return -1;
    if (run && !must_start_afresh(run, submit)) {
        resume(core, run, &(struct msg_resume){submit->worker, submit->rerun, submit->pipeline});
        return agree(core, peer, msg, run);
    }
    if (run && run->stopped == RUN_PAUSED)
        run_cancel(core, run);
    run = core_start_run(core, msg->run,
                         &(struct record_run_started){.name = submit->pipeline->name,
                                                      .task = submit->task,
                                                      .workspace = submit->workspace,
                                                      .worker = submit->worker,
                                                      .key = submit->key,
                                                      .pipeline = submit->pipeline});
    run_advance(core, run);
    return agree(core, peer, msg, run);
}

int on_resume(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    struct run *run = core_named_run(core, msg, err);
    if (!run || check_can_take_work(core, msg->resume.worker, err) < 0)
        return -1;
    const struct pipeline *edited = msg->resume.pipeline;
    if (edited && pipeline_check(edited, err) < 0)
        return -1;
    if (edited && !pipeline_has_same_flow(run->pipeline, edited))
        return error_set(
            err,
            "the pipeline's steps have changed, so this run cannot go on with it; start a new one");
    resume(core, run, &msg->resume);
    return agree(core, peer, msg, run);
}

int on_interrupt(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    struct run *run = core_named_run(core, msg, err);
    if (!run)
        return -1;
    run_pause(core, run, PAUSE_INTERRUPTED);
    return agree(core, peer, msg, run);
}

int on_cancel(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    struct run *run = core_named_run(core, msg, err);
    if (!run)
        return -1;
    if (run->stopped != RUN_DONE)
        run_cancel(core, run);
    return agree(core, peer, msg, run);
}

static void send_result(struct core *core, const struct run *run, const char *peer, int64_t request,
                        const struct msg_show *show)
{
    g_autoptr(Arena) arena = arena_create();
    core_send(
        core, peer,
        (struct msg){.type = MSG_RESULT, .id = request, .result = result_page(run, show, arena)});
}

static void add_waiter(struct run *run, const char *peer, const struct msg *msg)
{
    struct waiter waiter = {.request = msg->id, .brief = msg->show.brief};
    g_strlcpy(waiter.peer.text, peer, sizeof waiter.peer.text);
    for (guint i = 0; i < run->waiters->len; i++) {
        const struct waiter *known = &g_array_index(run->waiters, struct waiter, i);
        if (known->request == waiter.request && strcmp(known->peer.text, peer) == 0)
            return;
    }
    if (run->waiters->len == WAITERS_MAX)
        g_array_remove_index(run->waiters, 0);
    g_array_append_val(run->waiters, waiter);
}

int on_show(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    struct run *run = core_named_run(core, msg, err);
    if (!run)
        return -1;
    if (msg->show.wait && !run->stopped)
        add_waiter(run, peer, msg);
    else
        send_result(core, run, peer, msg->id, &msg->show);
    return 0;
}

int on_recall(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    const struct run *run = core_named_run(core, msg, err);
    if (!run)
        return -1;
    core_answer(core, peer, msg,
                (struct msg){.type = MSG_DEFINITION,
                             .definition = {run->pipeline, run->submission->workspace}});
    return 0;
}

void requests_answer_waiters(struct core *core, struct run *run)
{
    for (guint i = 0; i < run->waiters->len; i++) {
        const struct waiter *waiter = &g_array_index(run->waiters, struct waiter, i);
        send_result(core, run, waiter->peer.text, waiter->request,
                    &(struct msg_show){.brief = waiter->brief});
    }
    g_array_set_size(run->waiters, 0);
}

void core_refuse_waiters(struct core *core, const char *error)
{
    EACH_VALUE (struct run, run, core->runs) {
        for (guint i = 0; i < run->waiters->len; i++) {
            const struct waiter *waiter = &g_array_index(run->waiters, struct waiter, i);
            core_send(core, waiter->peer.text,
                      (struct msg){.type = MSG_BROKEN, .id = waiter->request, .broken = {error}});
        }
    }
}

int on_stop(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    core_stop(core);
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK});
    return 0;
}
