#include "actors/cli/follow.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "actors/cli/options.h"

#define WAIT_SLICE_MS 250

static int interrupt_event = -1;

static void on_sigint(UNUSED int number)
{
    if (write(interrupt_event, &(uint64_t){1}, sizeof(uint64_t)) < 0)
        _exit(EXIT_INTERRUPTED);
}

/* A handler, and not a blocked signal, so that the second one works wherever the process is stuck.
 */
int interrupt_catch(void)
{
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

static int await_answer(struct client *client, const char *run, struct feed *feed, int interrupt_fd,
                        struct msg *answer, struct arena *arena, struct error *err)
{
    int64_t request = link_request(
        client->link, (struct msg){.type = MSG_SHOW, .run = run, .show = {.wait = true}});
    for (;;) {
        if (feed && feed_pump(feed, err) < 0)
            return -1;
        int found = client_read(client, answer, arena, err);
        if (found && (found < 0 || answer->id == request))
            return found;
        struct wire_watch watches[] = {{feed ? feed->wire : NULL, -1}, {.fd = interrupt_fd}};
        if (!found && client_wait(client, watches, G_N_ELEMENTS(watches), WAIT_SLICE_MS, err) < 0)
            return -1;
        if (watches[1].ready && interrupt_take(interrupt_fd))
            link_request(client->link, (struct msg){.type = MSG_INTERRUPT, .run = run});
    }
}

const struct result *follow_run(struct client *client, const char *run, struct feed *feed,
                                int interrupt_fd, struct arena *arena, struct error *err)
{
    struct msg answer;
    if (await_answer(client, run, feed, interrupt_fd, &answer, arena, err) < 0)
        return NULL;
    if (answer.type == MSG_REFUSED) {
        error_set(err, "%s", answer.refused.error);
        return NULL;
    }
    if (feed && (feed_pump(feed, err) < 0 || feed_catch_up(feed, err) < 0))
        return NULL;
    return client_complete_result(client, answer.result, false, arena, err);
}
