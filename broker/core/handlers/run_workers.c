#include "broker/core/handlers/run_workers.h"

#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/workers.h"

int run_workers_check(const struct core *core, struct request *request, const char *worker,
                      struct error *err)
{
    const struct run *run = request->run;
    if (core->stopping)
        return error_set(err, "the broker is stopping");
    if (run ? run_is_on_fleet(run) : g_str_equal(worker, WORKER_FLEET))
        return 0;
    if (peer_key(request->peer) || (run && g_str_equal(worker, WORKER_FLEET)))
        return refuse_for(request, REFUSAL_OTHER, (struct cause){CAUSE_PRIVATE_RUN},
                          error_set(err,
                                    "this run is for a private worker, so it goes on only from the "
                                    "broker's own host"));
    return id_is_valid(worker) ? 0 : error_set(err, "a worker's id is 16 hexadecimal digits");
}

int run_workers_check_variables(struct request *request, const struct pipeline *pipeline,
                                enum variable_need need, struct error *err)
{
    const struct msg *msg = request->msg;
    bool on_fleet = request->run ? run_is_on_fleet(request->run)
                                 : g_str_equal(msg->submit.worker, WORKER_FLEET);
    const char *name =
        msg->variables && !on_fleet ? variables_missing(msg->variables, pipeline, need, err) : NULL;
    return refuse_for(request, REFUSAL_INVALID, (struct cause){CAUSE_MISSING_VARIABLE, name},
                      name ? -1 : 0);
}

void run_workers_offer(struct core *core, struct request *request, const char *worker,
                       enum variable_need need)
{
    struct error why;
    if (!id_is_valid(worker) || peer_key(request->peer) ||
        workers_has(core, request->run->worker) || core->stopping)
        return;
    if (run_workers_check_variables(request, request->run->pipeline, need, &why) == 0) {
        leases_move_run(core, request->run, worker);
        return;
    }
    request->answer.ok = (struct msg_ok){.warning = arena_text(request->arena, why.text),
                                         .cause = COPY(request->arena, cause, &request->cause)};
}
