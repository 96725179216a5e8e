#include "actors/runtime/mailbox.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"

#define HELLO_MS 10000

static bool is_of_this_lease(const struct mailbox *mailbox, const struct msg *msg)
{
    return msg->lease == mailbox->lease && g_strcmp0(msg->run, mailbox->run.text) == 0;
}

void mailbox_tell(struct mailbox *mailbox, struct msg msg)
{
    msg.run = mailbox->run.text;
    msg.lease = mailbox->lease;
    link_notify(mailbox->link, msg);
}

static void say_hello(struct mailbox *mailbox)
{
    struct msg hello = {.type = MSG_HELLO, .hello = {getpid()}};
    if (mailbox->external_actor)
        return;
    if (mailbox->keeps)
        mailbox_tell(mailbox, hello);
    else
        link_notify(mailbox->link, hello);
}

static void handle_message(struct mailbox *mailbox, const struct msg *msg)
{
    if (msg->type == MSG_WELCOME)
        say_hello(mailbox);
    if (msg->type == MSG_NUDGE || msg->type == MSG_WELCOME) {
        mailbox->nudged = true;
        mailbox->unwatched = false;
    }
    if (msg->type == MSG_DISMISS)
        mailbox->dismissed = mailbox->halted = true;
    if (msg->type == MSG_HALT && (msg->id || is_of_this_lease(mailbox, msg)))
        mailbox->halted = true;
    if (mailbox->external_actor) {
        mailbox->external_actor->on_message(mailbox->external_actor->context, msg);
        return;
    }
    /* Nothing that this actor could do would help. Its death is recorded and counted. */
    if (msg->type == MSG_REFUSED) {
        log_line("the broker refused this actor: %s", msg->refused.error);
        _exit(EXIT_FAILURE);
    }
}

bool mailbox_before_sleep(struct mailbox *mailbox, int *wait_ms)
{
    return !mailbox->external_actor ||
           mailbox->external_actor->before_sleep(mailbox->external_actor->context, wait_ms);
}

/* False if nothing has come by until_ms, or an external actor has stopped waiting. */
static bool receive(struct mailbox *mailbox, struct msg *msg, int64_t until_ms, struct arena *arena)
{
    while (!link_read(mailbox->link, msg, arena)) {
        int wait_ms = clock_until_ms(until_ms, INT_MAX);
        struct error unused; /* its worker sees to a broker that cannot be reached */
        if (!wait_ms)
            return false;
        if (!mailbox_before_sleep(mailbox, &wait_ms)) {
            mailbox->dismissed = mailbox->halted = true;
            return false;
        }
        link_before_sleep(mailbox->link, &wait_ms, &unused);
        poll_wait(&(struct poll_item){link_socket(mailbox->link)}, 1, wait_ms);
    }
    handle_message(mailbox, msg);
    return true;
}

/* A broker that was replaced may still send an old assignment, whose call must not be made again.
 */
static bool is_new_assignment(const struct mailbox *mailbox, const struct msg *msg)
{
    return msg->type == MSG_ASSIGN && msg->run && !is_of_this_lease(mailbox, msg) &&
           (!msg->assign.first_call || msg->assign.seq > mailbox->assigned_seq);
}

bool mailbox_await_assignment(struct mailbox *mailbox, struct msg *msg, struct arena *arena)
{
    while (!mailbox->dismissed || mailbox->last_report) {
        /* If a hello or a dismissal was lost, the broker does not know that this actor is there. */
        if (!receive(mailbox, msg, clock_monotonic_ms() + HELLO_MS, arena)) {
            say_hello(mailbox);
            continue;
        }
        if (msg->id == mailbox->last_report && msg->type != MSG_BROKEN)
            mailbox->last_report = 0;
        if (!mailbox->last_report && !mailbox->dismissed && is_new_assignment(mailbox, msg)) {
            *mailbox =
                (struct mailbox){mailbox->link, mailbox->external_actor, .lease = msg->lease,
                                 .assigned_seq = MAX(mailbox->assigned_seq, msg->assign.seq)};
            g_strlcpy(mailbox->run.text, msg->run, sizeof mailbox->run.text);
            return true;
        }
    }
    return false;
}

static int64_t send_request(struct mailbox *mailbox, struct msg request)
{
    request.run = mailbox->run.text;
    request.lease = mailbox->lease;
    if (request.type == MSG_REPORT)
        request.report.revision = PROTOCOL_REVISION;
    return link_request(mailbox->link, request);
}

void mailbox_end_lease(struct mailbox *mailbox, struct msg_report report)
{
    report.takes_assign = !mailbox->external_actor;
    struct msg request = {.type = MSG_REPORT, .report = report};
    if (report.takes_assign) {
        mailbox->last_report = send_request(mailbox, request);
        return;
    }
    g_autoptr(Arena) arena = arena_create();
    mailbox_ask(mailbox, request, arena);
}

struct msg mailbox_ask(struct mailbox *mailbox, struct msg request, struct arena *arena)
{
    int64_t id = send_request(mailbox, request);
    struct msg answer;
    /* After `broken`, the link sends the request again to the next broker, so go on waiting. */
    while (receive(mailbox, &answer, INT64_MAX, arena))
        if (answer.id == id && answer.type != MSG_BROKEN)
            return answer;
    return (struct msg){.type = MSG_HALT};
}

void mailbox_await_nudge(struct mailbox *mailbox, int64_t until_ms)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    while (!mailbox->nudged && !mailbox->halted && receive(mailbox, &msg, until_ms, arena))
        continue;
}

bool mailbox_poll(struct mailbox *mailbox)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg msg;
    while (link_read(mailbox->link, &msg, arena))
        handle_message(mailbox, &msg);
    return !mailbox->halted;
}
