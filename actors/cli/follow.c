#include "actors/cli/follow.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "actors/cli/options.h"
#include "actors/cli/print.h"
#include "actors/cli/question.h"
#include "common/base/clock.h"

#define OBSTACLE_CHECK_MS 1000

static int interrupt_event = -1;

static void on_sigint(UNUSED int number)
{
    if (write(interrupt_event, &(uint64_t){1}, sizeof(uint64_t)) < 0)
        _exit(EXIT_INTERRUPTED);
}

/* The handler resets itself, so a second Ctrl-C ends the process wherever it is stuck. A blocked
 * signal would not allow that. */
int interrupt_catch(void)
{
    if (interrupt_event < 0)
        interrupt_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction once = {.sa_handler = on_sigint, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    return interrupt_event;
}

bool interrupt_take(int interrupt_fd)
{
    eventfd_t count;
    return eventfd_read(interrupt_fd, &count) == 0;
}

static void on_obstacle(void *context, const struct msg *answer)
{
    struct obstacle_watch *watch = context;
    const char *obstacle = answer->type == MSG_RESULT ? answer->result.result->obstacle : NULL;
    if (obstacle && g_str_hash(obstacle) != watch->printed_hash) {
        complain(0, "waiting: %s", obstacle);
        watch->printed_hash = g_str_hash(obstacle);
    }
    watch->has_no_worker = answer->type == MSG_RESULT && !answer->result.worker;
    watch->is_asking = false;
}

void obstacle_ask(struct obstacle_watch *watch, struct client *client, const char *run)
{
    int64_t now_ms = clock_monotonic_ms();
    if (watch->is_asking || now_ms < watch->due_ms)
        return;
    /* The first call only starts the clock, so a short run costs no request. */
    watch->is_asking = watch->due_ms != 0;
    if (watch->is_asking)
        client_send(client, (struct msg){.type = MSG_SHOW, .run = run, .show.bare = true}, ONE_PAGE,
                    on_obstacle, watch);
    watch->due_ms = now_ms + OBSTACLE_CHECK_MS;
}

struct following {
    const struct follow *follow;
    struct msg_show show;
    struct future result;
    struct question *question;
    struct obstacle_watch obstacle;
    bool interrupted, asks;
    bool was_answered_elsewhere; /* the last question was closed by someone else */
};

static void ask_for_result(struct following *following, int64_t after)
{
    following->show.wait = true;
    /* A question, or the patience, can change at any rest. */
    following->show.each_rest = true;
    following->show.after = after;
    client_send_for(
        following->follow->client,
        (struct msg){.type = MSG_SHOW, .run = following->follow->run, .show = following->show},
        ALL_PAGES, &following->result);
}

/* Asks for the result again, since one in flight may predate the answer or the interrupt. */
static void drop_question(struct following *following)
{
    g_clear_pointer(&following->question, question_destroy);
    ask_for_result(following, 0);
}

static void read_terminal(struct following *following)
{
    enum question_state state = question_read(following->question);
    following->asks &= state != QUESTION_LEFT;
    if (state != QUESTION_OPEN)
        drop_question(following);
}

static void interrupt(struct following *following)
{
    const struct follow *follow = following->follow;
    following->interrupted = true;
    following->show.notified = false;
    client_send(follow->client, (struct msg){.type = MSG_INTERRUPT, .run = follow->run}, ONE_PAGE,
                NULL, NULL);
    drop_question(following);
}

/* The result once the run has stopped with a run_seq past `after`. */
static const struct msg_result *await_stop(struct following *following, int64_t after,
                                           struct arena *arena, struct error *err)
{
    const struct follow *follow = following->follow;
    following->result.arena = arena;
    ask_for_result(following, after);
    while (!following->result.is_ready) {
        obstacle_ask(&following->obstacle, follow->client, follow->run);
        /* A waiting run gains no record when its worker leaves, so nothing else ends this wait. */
        if (follow->patience == PATIENCE_WITH_WORKER && following->obstacle.has_no_worker) {
            following->obstacle.has_no_worker = false;
            ask_for_result(following, 0);
        }
        struct poll_item watches[] = {{.fd = follow->interrupt_fd},
                                      {.fd = following->question ? question_terminal() : -1}};
        if (client_poll(follow->client, follow->feed, watches, G_N_ELEMENTS(watches),
                        CLIENT_POLL_MS, err) < 0)
            return NULL;
        if (watches[0].ready && interrupt_take(follow->interrupt_fd))
            interrupt(following);
        else if (watches[1].ready)
            read_terminal(following);
    }
    return client_take_result(&following->result, follow->feed, err);
}

static void update_question(struct following *following, const struct result *result)
{
    EACH (request, result->pending)
        if (following->question && g_str_equal(request->id, question_id(following->question)))
            return;
    following->was_answered_elsewhere |= following->question != NULL;
    g_clear_pointer(&following->question, question_destroy);
    if (!following->asks || result->status != RUN_WAITING || question_terminal() < 0)
        return;
    following->question = question_ask(following->follow->client, result->pending.items,
                                       following->was_answered_elsewhere);
    following->was_answered_elsewhere = false;
}

static bool should_stay(struct following *following, const struct msg_result *page)
{
    const struct follow *follow = following->follow;
    enum run_status status = page->result->status;
    if (following->interrupted)
        return false;
    update_question(following, page->result);
    if (status == RUN_SLEEPING && follow->show.prompt && page->prompt &&
        page->prompt->finish != FINISH_DONE)
        /* The command has its bad news. After an error it stays only for the sake of its worker. */
        return page->prompt->finish == FINISH_ERROR && client_carries(follow->client, page) &&
               !page->held_back && follow->show.until != UNTIL_TURN;
    if (status == RUN_SLEEPING)
        return !page->reached;
    return status == RUN_WAITING && (following->question || follow->patience == PATIENCE_ENDLESS ||
                                     (follow->patience == PATIENCE_WITH_WORKER && page->worker));
}

const struct msg_result *follow_run(const struct follow *follow, struct arena *arena,
                                    struct error *err)
{
    struct following following = {follow, follow->show, .asks = follow->asks};
    const struct msg_result *page = await_stop(&following, 0, arena, err);
    g_autoptr(Arena) latest = NULL;
    /* This can go on for weeks, so nothing here grows with the run. */
    while (page) {
        bool stays = should_stay(&following, page);
        /* Wait for pending notifications: this command ends the worker that sends them when it
         * exits, and one of them may bring an answer. */
        bool awaits_notify =
            page->undelivered && page->worker && !following.interrupted && !following.show.notified;
        if (!stays && !awaits_notify)
            break;
        following.show.bare = true;
        following.show.notified = !stays;
        int64_t after = stays ? page->run_seq : 0;
        arena_destroy(latest);
        latest = arena_create();
        page = await_stop(&following, after, latest, err);
    }
    client_cancel(follow->client, &following.result);
    client_cancel(follow->client, &following.obstacle);
    question_destroy(following.question);
    if (!page || !latest)
        return page;
    if (follow->show.bare)
        return COPY(arena, msg_result, page);
    return client_result(follow->client, follow->run, follow->show, arena, err);
}
