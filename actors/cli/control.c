/* control.c - `troupe interrupt`, `cancel`, `clear`, `close`, `prune` and `stop`. */
#include "actors/cli/commands.h"

#include <inttypes.h>

#include "actors/cli/print.h"
#include "actors/cli/session.h"
#include "actors/cli/setup.h"
#include "common/base/clock.h"

#define STOP_TIMEOUT_MS 60000
#define STOP_CHECK_MS 5
#define PRUNE_AGE_MS_USUAL ((int64_t)30 * 86400 * 1000)

/* A run with no worker is offered this command's, so that its notification can be sent. */
static int offer_worker(struct session *session, const struct msg_result *page, struct msg *order,
                        struct error *err)
{
    if (page->worker || order->type == MSG_CLEAR)
        return 0;
    const struct pipeline *pipeline =
        client_pipeline(session->client, session->run, session->arena, err);
    if (!pipeline)
        return -1;
    /* The messages handled here all have the same single field, so `cancel` stands for any of them.
     */
    return pipeline->notify && !(order->cancel.worker = client_worker(session->client, err)) ? -1
                                                                                             : 0;
}

/* Returns once the run has stopped, so that a script's next command sees the effect. */
static int send_control_request(const struct options *options, enum msg_type type,
                                struct arena *arena)
{
    g_auto(Session) session = {options, arena};
    const struct msg_result *page;
    int status = session_find(&session, options->operands.items[0], &page);
    if (status)
        return status;
    struct error err;
    struct msg order = {.type = type, .run = session.run};
    if (offer_worker(&session, page, &order, &err) < 0 ||
        client_ask(session.client, order, &(struct msg){0}, arena, &err) < 0 ||
        !(page = client_result(session.client, session.run,
                               (struct msg_show){.wait = true, .notified = true, .bare = true},
                               arena, &err)))
        return complain(EXIT_FAILED, "%s", err.text);
    const char *now = describe_status(page->result->status, page->result->reason, arena);

    print(stderr, PLAIN, "run %s is %s\n", session.run, type == MSG_CLOSE ? "closed" : now);
    return EXIT_DONE;
}

int cli_interrupt(const struct options *options, struct arena *arena)
{
    return send_control_request(options, MSG_INTERRUPT, arena);
}

int cli_cancel(const struct options *options, struct arena *arena)
{
    return send_control_request(options, MSG_CANCEL, arena);
}

int cli_clear(const struct options *options, struct arena *arena)
{
    return send_control_request(options, MSG_CLEAR, arena);
}

int cli_close(const struct options *options, struct arena *arena)
{
    return send_control_request(options, MSG_CLOSE, arena);
}

int cli_prune(const struct options *options, struct arena *arena)
{
    struct error err;
    int64_t age_ms =
        options->older_than_ms.known ? options->older_than_ms.value : PRUNE_AGE_MS_USUAL;
    struct msg request = {.type = MSG_PRUNE, .prune = {MAX(clock_wall_ms() - age_ms + 1, 0)}};
    struct msg_pruned total = {.more = true};
    g_autoptr(Client) client = client_open(0, &err);
    for (struct msg answer; total.more; request.prune.from = answer.pruned.next) {
        if (!client || client_ask(client, request, &answer, arena, &err) < 0)
            return complain(EXIT_FAILED, "%s", err.text);
        total = (struct msg_pruned){total.runs + answer.pruned.runs,
                                    total.bytes + answer.pruned.bytes, answer.pruned.more};
    }
    g_autofree char *size = g_format_size_full((guint64)total.bytes, G_FORMAT_SIZE_IEC_UNITS);
    if (options->json)
        print_json(shape_to_json(msg_pruned_shape(), &total));
    else
        print(stdout, PLAIN,
              "Deleted %" PRId64 " finished run%s older than %s, and gave back %s.\n", total.runs,
              total.runs == 1 ? "" : "s", describe_duration(age_ms, arena), size);
    return EXIT_DONE;
}

int cli_stop(UNUSED const struct options *options, struct arena *arena)
{
    struct error err;
    g_autoptr(Uplink) uplink = uplink_open(NULL, &err);
    const struct home *home = uplink ? uplink->home : NULL;
    if (home && !home_has_broker(home))
        return EXIT_DONE;
    /* Unlike every other command, this one must not start a broker when it sees none. */
    struct link *link = home ? link_open(uplink, id_random().text, false, &err) : NULL;
    if (!link)
        return complain(EXIT_FAILED, "%s", err.text);
    int64_t deadline_ms = clock_monotonic_ms() + STOP_TIMEOUT_MS;
    link_request(link, (struct msg){.type = MSG_STOP});
    int welcomes = 0;
    /* A second welcome is from a new broker, which another command has started. */
    while (welcomes < 2 && home_has_broker(home) && clock_monotonic_ms() < deadline_ms) {
        poll_wait(&(struct poll_item){link_socket(link)}, 1, STOP_CHECK_MS);
        for (struct msg msg; link_read(link, &msg, arena);)
            welcomes += msg.type == MSG_WELCOME;
    }
    link_close(link);
    if (clock_monotonic_ms() >= deadline_ms)
        return complain(EXIT_FAILED, "the broker does not stop; see %s/" HOME_LOG, home->path);
    return EXIT_DONE;
}
