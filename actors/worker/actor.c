#include "actors/worker/actor.h"

#include <stdlib.h>

#include "actors/agent/agent.h"
#include "actors/command/command.h"
#include "actors/model/http.h"

/* The connections are all that a warm actor keeps from one turn to the next. */
static const struct turn_end *take_turn(struct lease *lease, struct http **http)
{
    if (lease->agent->command)
        return command_take_turn(lease);
    if (!*http)
        *http = http_create();
    return agent_take_turn(lease, *http);
}

int actor_main(const struct home *home, const struct host *host, const char *id)
{
    struct error err;
    struct mailbox mailbox = {link_open(home, id, false, &err)};
    if (!mailbox.link) {
        log_line("%s", err.text);
        return EXIT_FAILURE;
    }
    struct http *http = NULL;
    for (;;) {
        g_autoptr(Arena) arena = arena_create();
        struct msg msg;
        if (!mailbox_await_assignment(&mailbox, &msg, arena))
            break;
        struct lease lease;
        bool whole = lease_begin(&lease, &mailbox, host, &msg.assign, arena);
        lease_end(&lease, whole ? take_turn(&lease, &http) : NULL);
    }
    http_destroy(http);
    link_close(mailbox.link);
    return EXIT_SUCCESS;
}
