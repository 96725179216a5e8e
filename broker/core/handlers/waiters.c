#include "broker/core/handlers/waiters.h"

#include "broker/core/scheduler/worker_match.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/result.h"
#include "common/base/each.h"

/* Past this many on one run, the oldest is dropped. If that client is still there, it asks again.
 */
#define WAITERS_MAX 256

static void send_result(struct core *core, const struct run *run, const struct waiter *waiter)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg_result page = result_page(run, &waiter->show, arena);
    ((struct result *)page.result)->obstacle = worker_match_obstacle(core, run, arena);
    page.seq = core->seq;
    page.worker = workers_has(core, run->worker) ? run->worker : NULL;
    core_send(core, waiter->peer.text,
              (struct msg){.type = MSG_RESULT, .id = waiter->request, .result = page});
}

static bool is_at_rest(const struct run *run, bool and_notified)
{
    if (run->live.working || run->lifecycle.stopping || run->live.leaving_actors)
        return false;
    EACH_IN (const struct activation, background, run->background.activations)
        if (activation_is_scheduled(background) &&
            (background->job ? background->job->noted : and_notified))
            return false;
    return true;
}

static bool is_over(const struct run *run, const struct waiter *waiter)
{
    return is_at_rest(run, waiter->show.notified) &&
           (run->lifecycle.stopped || run->run_seq > waiter->show.after);
}

static void add_waiter(struct run *run, struct waiter waiter)
{
    for (guint i = 0; i < run->live.waiters->len; i++) {
        const struct waiter *known = &g_array_index(run->live.waiters, struct waiter, i);
        if (known->request == waiter.request && g_str_equal(known->peer.text, waiter.peer.text))
            return;
    }
    if (run->live.waiters->len == WAITERS_MAX)
        g_array_remove_index(run->live.waiters, 0);
    g_array_append_val(run->live.waiters, waiter);
}

int on_show(struct core *core, struct request *request, UNUSED struct error *err)
{
    struct waiter waiter = {peer_of(request->peer), request->msg->id, request->msg->show};
    if (waiter.show.wait)
        add_waiter(request->run, waiter);
    else
        send_result(core, request->run, &waiter);
    return 0;
}

void waiters_answer(struct core *core, struct run *run)
{
    for (guint i = run->live.waiters->len; i-- > 0;) {
        const struct waiter *waiter = &g_array_index(run->live.waiters, struct waiter, i);
        if (is_over(run, waiter)) {
            send_result(core, run, waiter);
            g_array_remove_index(run->live.waiters, i);
        }
    }
}

void waiters_refuse_all(struct core *core, const char *error)
{
    EACH_VALUE (struct run, run, core->runs.by_id) {
        for (guint i = 0; i < run->live.waiters->len; i++) {
            const struct waiter *waiter = &g_array_index(run->live.waiters, struct waiter, i);
            core_send(core, waiter->peer.text,
                      (struct msg){.type = MSG_BROKEN, .id = waiter->request, .broken = {error}});
        }
    }
}
