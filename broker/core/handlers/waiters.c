#include "broker/core/handlers/waiters.h"

#include "broker/core/flow/advance.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/result.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"

/* Past this many on one run, the oldest is dropped. If that client is still there, it asks again.
 */
#define WAITERS_MAX 256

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

static const struct message *find_prompt(const struct run *run, int64_t id)
{
    const struct message *message =
        g_hash_table_lookup(run_fullest(run)->conversation.messages, &id);
    return message && message->source == PROMPT_USER ? message : NULL;
}

/* What came of a prompt. NULL while that is open. */
static const struct outcome_of_turn *outcome_of(const struct run *run, int64_t id)
{
    static const struct outcome_of_turn closed_first = {
        FINISH_ERROR, "the conversation was closed first", .failed = true, .code = REFUSAL_CLOSED};
    const struct message *prompt = find_prompt(run, id);
    if (!prompt || prompt->outcome)
        return prompt ? prompt->outcome : NULL;
    return run->lifecycle.stopped && run_is_closed(run) ? &closed_first : NULL;
}

static int64_t count_turns_before(const struct run *run, int64_t prompt)
{
    struct turn **turns = (struct turn **)run->conversation.turns->pdata;
    guint count = run->conversation.turns->len;
    while (count && turns[count - 1]->id > prompt)
        count--;
    /* If the prompt's turn has been cleared, a later one must not be taken for it. */
    const struct outcome_of_turn *outcome = outcome_of(run, prompt);
    bool is_cleared = outcome && !outcome->failed && count < run->conversation.turns->len &&
                      turns[count]->id > outcome->run_seq;
    return is_cleared ? run_turn_count(run) : run->skipped.turns + count;
}

static bool has_turn_in_flight(const struct run *run)
{
    const struct activation *speaker = g_hash_table_lookup(run->flow.activations, "");
    return run_is_conversation(run) && speaker && speaker->messages.prompt;
}

static bool has_reached(const struct run *run, const struct msg_show *show)
{
    if (!is_at_rest(run, show->notified))
        return false;
    const struct outcome_of_turn *outcome = outcome_of(run, show->prompt);
    if (!show->until || (outcome && (outcome->failed || show->until == UNTIL_TURN)))
        return true;
    enum run_status status = run_status(run);
    if (status == RUN_WAITING)
        return !show->past_approvals;
    /* It is a delegate that sleeps, and the turn that it works for is still to end. */
    if (status == RUN_SLEEPING && has_turn_in_flight(run))
        return false;
    if (status == RUN_SLEEPING)
        return run->lifecycle.held_back || show->until == UNTIL_TURN ||
               (show->until == UNTIL_NO_WAKEUP && !run_wakes_ms(run));
    return status != RUN_QUEUED && status != RUN_RUNNING;
}

static bool is_over(const struct run *run, const struct waiter *waiter)
{
    const struct msg_show *show = &waiter->show;
    return (show->each_rest ? is_at_rest(run, show->notified) : has_reached(run, show)) &&
           (run->lifecycle.stopped || run->run_seq > show->after);
}

static void send_result(struct core *core, struct run *run, const struct waiter *waiter)
{
    g_autoptr(Arena) arena = arena_create();
    const struct msg_show *show = &waiter->show;
    struct msg_result page = result_page(run, show, arena);
    struct obstacle obstacle = flow_obstacle(core, run, arena);
    ((struct result *)page.result)->obstacle = obstacle.text;
    ((struct result *)page.result)->obstacle_cause = obstacle.cause;
    run->live.is_being_read |= page.more;
    page.seq = core->seq;
    page.worker = workers_has(core, run->worker) ? run->worker : NULL;
    page.reached = has_reached(run, show);
    if (show->prompt) {
        page.prompt = outcome_of(run, show->prompt);
        page.earlier_turns = count_turns_before(run_fullest(run), show->prompt);
    }
    core_send(core, waiter->peer.text,
              (struct msg){.type = MSG_RESULT, .id = waiter->request, .result = page});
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

int on_show(struct core *core, struct request *request, struct error *err)
{
    struct waiter waiter = {peer_of(request->peer), request->msg->id, request->msg->show};
    if (result_needs_skipped(request->run, &waiter.show) &&
        !run_cache_whole(core, request->run, err))
        return -1;
    if (waiter.show.prompt && !find_prompt(request->run, waiter.show.prompt))
        return refuse(request, REFUSAL_INVALID,
                      error_set(err, "run %s has no prompt with that id", request->run->id));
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
