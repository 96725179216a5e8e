#include "actors/runtime/lease.h"

#include <poll.h>

#include "common/clock.h"

#define STREAM_INTERVAL_MS 50
#define PAUSE_SLICE_MS 60000

static void send_text(struct lease *lease)
{
    if (!lease->unsent_text->len)
        return;
    link_notify(lease->mailbox->link, (struct msg){.type = MSG_DELTA,
                                                   .run = lease->mailbox->run,
                                                   .lease = lease->mailbox->lease,
                                                   .delta = {lease->call, lease->sent_text_bytes,
                                                             lease->unsent_text->str}});
    lease->sent_text_bytes += (int64_t)lease->unsent_text->len;
    lease->text_due_ms = clock_monotonic_ms() + STREAM_INTERVAL_MS;
    g_string_truncate(lease->unsent_text, 0);
}

void lease_stream(struct lease *lease, const char *text)
{
    g_string_append(lease->unsent_text, text);
}

static bool attend(void *context, int *wait_ms)
{
    struct lease *lease = context;
    if (clock_monotonic_ms() >= lease->text_due_ms)
        send_text(lease);
    if (lease->unsent_text->len)
        *wait_ms = clock_until_ms(lease->text_due_ms, *wait_ms);
    /* Last, since sending can swallow the signal of a message that has come. */
    return mailbox_attend(lease->mailbox);
}

bool lease_begin(struct lease *lease, struct mailbox *mailbox, const struct host *host,
                 const struct msg_assign *assignment, struct arena *arena)
{
    *lease = (struct lease){.mailbox = mailbox,
                            .host = host,
                            .arena = arena,
                            .assignment = assignment,
                            .agent = assignment->agent,
                            .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
                            .secrets = secrets_create(assignment->secret_env),
                            .deadline_ms = clock_monotonic_ms() + assignment->agent->timeout_ms,
                            .vigil = {wire_fd(link_wire(mailbox->link)), attend, lease},
                            .unsent_text = g_string_new(NULL)};
    for (struct msg_page page = *assignment->page;;) {
        g_array_append_vals(lease->entries, page.entries.items, (guint)page.entries.count);
        if (!page.more)
            return true;
        struct msg answer = mailbox_ask(
            mailbox, (struct msg){.type = MSG_FETCH, .fetch = {lease->entries->len}}, arena);
        if (answer.type != MSG_PAGE)
            return false;
        page = answer.page;
    }
}

static bool report(struct lease *lease)
{
    send_text(lease);
    struct msg answer = mailbox_ask(
        lease->mailbox, (struct msg){.type = MSG_REPORT, .report = lease->news}, lease->arena);
    lease->news = (struct msg_report){0};
    if (answer.type != MSG_PROCEED)
        return false;
    lease->call = answer.proceed.call;
    lease->sent_text_bytes = lease->text_due_ms = 0;
    return true;
}

void lease_end(struct lease *lease, const struct turn_end *end)
{
    lease->news.finish = end;
    lease->news.release = !end;
    report(lease);
    g_array_unref(lease->entries);
    g_string_free(lease->unsent_text, TRUE);
    secrets_destroy(lease->secrets);
}

bool lease_reserve(struct lease *lease, const struct reservation *reservation)
{
    lease->news.reserve = reservation;
    return report(lease);
}

bool lease_intend(struct lease *lease, const struct intent *intent)
{
    lease->news.intent = intent;
    return report(lease);
}

bool lease_pause(struct lease *lease, int64_t duration_ms)
{
    int64_t until_ms = clock_monotonic_ms() + duration_ms;
    if (!report(lease))
        return false;
    for (int wait_ms; (wait_ms = clock_until_ms(until_ms, PAUSE_SLICE_MS)) > 0;) {
        if (!attend(lease, &wait_ms))
            return false;
        poll(&(struct pollfd){.fd = lease->vigil.fd, .events = POLLIN}, 1, wait_ms);
    }
    return true;
}

const char *lease_redact(struct lease *lease, const char *text)
{
    return text ? arena_adopt(lease->arena, secrets_redact(lease->secrets, text)) : NULL;
}

void lease_settle(struct lease *lease, struct settlement settlement)
{
    settlement.call = lease->call;
    settlement.error = lease_redact(lease, settlement.error);
    lease->news.settle = COPY(lease->arena, settlement, &settlement);
}

const struct turn_end *lease_failure(struct lease *lease, enum finish finish, const char *text,
                                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);
    struct turn_end *end = arena_new(lease->arena, struct turn_end, 1);
    *end = (struct turn_end){finish, text, lease_redact(lease, cause)};
    return end;
}
