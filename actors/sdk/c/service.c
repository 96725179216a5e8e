/* service.c - an external participant: a worker and its own one actor, on one socket. */
#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "actors/sdk/c/external_agent.h"
#include "actors/sdk/c/failure.h"
#include "common/base/clock.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/host/settings.h"

#define HEARTBEATS_PER_TIMEOUT 6
/* Neither a call to stop nor a refused key wakes the poll, so both are checked this often. */
#define SLEEP_MS_MAX 100
/* A service that is shutting down gives up on a broker that has been silent this long. */
#define DISCONNECT_TIMEOUT_MS 2000

struct troupe_service {
    struct arena *arena;
    struct troupe_agent agent;
    struct settings settings;
    struct uplink *uplink;
    int presence_fd;
    struct http *http;
    struct external_actor external_actor;
    struct mailbox mailbox;
    struct offer offer;
    struct msg_heartbeat heartbeat;
    int64_t heartbeat_ms;  /* when the next is due */
    int64_t unanswered_ms; /* since when one has gone unanswered, or 0 */
    int64_t farewell;      /* the id of that request, once it is made */
    pthread_t thread;      /* the one that serves, as opposed to the heartbeat thread */
    bool is_busy, has_joined, has_disconnected;
    struct error refusal; /* of a report on this lease, or empty */
    struct error failure; /* that ends the service, or empty */
    atomic_bool is_stopped;
};

static bool is_leaving(const struct troupe_service *service)
{
    return service->is_stopped || service->mailbox.dismissed || *service->failure.text;
}

static bool is_silent_for(const struct troupe_service *service, int64_t duration_ms)
{
    return service->unanswered_ms && clock_monotonic_ms() - service->unanswered_ms >= duration_ms;
}

static int64_t free_slots(const struct troupe_service *service)
{
    return is_leaving(service) || (service->is_busy && service->mailbox.halted) ? 0 : 1;
}

static void send_heartbeat(struct troupe_service *service)
{
    if (service->farewell)
        return;
    int64_t now_ms = clock_monotonic_ms();
    service->heartbeat.slots = free_slots(service);
    link_notify(service->mailbox.link,
                (struct msg){.type = MSG_HEARTBEAT, .heartbeat = service->heartbeat});
    service->heartbeat_ms = now_ms + (is_leaving(service) ? SLEEP_MS_MAX
                                                          : service->settings.broker_timeout_ms /
                                                                HEARTBEATS_PER_TIMEOUT);
    if (!service->unanswered_ms)
        service->unanswered_ms = now_ms;
}

static void send_farewell(struct troupe_service *service)
{
    if (!service->farewell)
        service->farewell = link_request(service->mailbox.link, (struct msg){.type = MSG_FAREWELL});
}

static void on_message(void *context, const struct msg *msg)
{
    struct troupe_service *service = context;
    struct mailbox *mailbox = &service->mailbox;
    if (msg->type == MSG_OK) {
        service->unanswered_ms = 0;
        service->has_joined = true;
        service->has_disconnected |= service->farewell && msg->id == service->farewell;
    } else if (msg->type == MSG_DISMISS) {
        /* At once, or an agent that is still busy would keep the broker from stopping. */
        send_farewell(service);
    } else if (msg->type == MSG_REFUSED && msg->id) {
        error_set(&service->refusal, "%s", msg->refused.error);
        mailbox->halted = true;
    } else if (msg->type == MSG_REFUSED) {
        error_set(&service->failure, "the broker refused this service: %s", msg->refused.error);
    } else if (msg->type == MSG_ASSIGN && service->is_busy) {
        /* With one slot, another lease means that this one has been given up. */
        mailbox->halted |=
            msg->lease != mailbox->lease || g_strcmp0(msg->run, mailbox->run.text) != 0;
    }
    if (msg->type == MSG_WELCOME || clock_monotonic_ms() >= service->heartbeat_ms)
        send_heartbeat(service);
}

static bool on_wait(void *context, int *wait_ms)
{
    struct troupe_service *service = context;
    int64_t now_ms = clock_monotonic_ms();
    int64_t timeout_ms = service->settings.broker_timeout_ms;
    struct error err;
    /* A local broker that could not be started is tried again. */
    if (!is_leaving(service) && link_before_sleep(service->mailbox.link, wait_ms, &err) < 0 &&
        (service->uplink->addresses || link_has_outdated_broker(service->mailbox.link)))
        service->failure = err;
    /* No heartbeats are sent after the farewell, so silence counts from when the user's code last
     * ran. It is running whenever this function is called on the heartbeat thread. */
    if (service->farewell &&
        (!service->unanswered_ms || !pthread_equal(pthread_self(), service->thread)))
        service->unanswered_ms = now_ms;
    /* Halt a little before the timeout at which the broker gives the turn to another actor. */
    bool is_cut_off = is_silent_for(service, timeout_ms - timeout_ms / HEARTBEATS_PER_TIMEOUT);
    service->mailbox.halted |= is_cut_off || is_leaving(service);
    if (now_ms >= service->heartbeat_ms || service->heartbeat.slots != free_slots(service))
        send_heartbeat(service);
    *wait_ms = MIN(*wait_ms, SLEEP_MS_MAX);
    if (!service->farewell)
        *wait_ms = clock_until_ms(service->heartbeat_ms, *wait_ms);
    return !is_leaving(service) ||
           (service->is_busy && !is_silent_for(service, DISCONNECT_TIMEOUT_MS));
}

static void take_lease(struct troupe_service *service, const struct msg_assign *assignment,
                       struct arena *arena)
{
    struct lease lease;
    struct host host = {.state_directory = service->uplink->home->path, .worker_lock_fd = -1};
    service->is_busy = true;
    *service->refusal.text = '\0';
    const struct turn_end *end = lease_begin(&lease, &service->mailbox, &host, assignment, arena)
                                     ? sdk_take_turn(&lease, &service->agent, service->http)
                                     : NULL;
    /* Fail the turn, since another actor that took it over would be refused in the same way. */
    if (*service->refusal.text)
        end = lease_failure(&lease, FINISH_ERROR, "", "%s", service->refusal.text);
    lease_end(&lease, end, false);
    service->is_busy = false;
}

/* Tells the broker that the service is gone. A broker on another host would otherwise learn that
 * only from a timeout. */
static void disconnect(struct troupe_service *service)
{
    struct link *link = service->mailbox.link;
    g_autoptr(Arena) arena = arena_create();
    send_farewell(service);
    for (int64_t until_ms = clock_monotonic_ms() + DISCONNECT_TIMEOUT_MS;
         clock_monotonic_ms() < until_ms;) {
        poll_wait(&(struct poll_item){link_socket(link)}, 1,
                  clock_until_ms(until_ms, DISCONNECT_TIMEOUT_MS));
        for (struct msg msg; link_read(link, &msg, arena);)
            if (msg.id == service->farewell)
                return;
    }
}

static int join(struct troupe_service *service, struct error *err)
{
    struct id id = id_random();
    if (service->uplink)
        return error_set(err, "a service serves once; create another");
    if (settings_read(&service->settings, err) < 0 || !(service->uplink = uplink_open(NULL, err)) ||
        (service->presence_fd = home_lock_peer(service->uplink->home, id.text, err)) < 0)
        return -1;
    service->thread = pthread_self();
    service->heartbeat.timeout_ms = service->settings.worker_timeout_ms;
    service->mailbox.link = link_open(service->uplink, id.text, true, err);
    return service->mailbox.link ? 0 : -1;
}

int troupe_service_serve(struct troupe_service *service, struct troupe_error *err)
{
    struct error cause;
    if (join(service, &cause) < 0) {
        service->failure = cause;
    } else {
        while (!is_leaving(service)) {
            g_autoptr(Arena) arena = arena_create();
            struct msg msg;
            if (mailbox_await_assignment(&service->mailbox, &msg, arena))
                take_lease(service, &msg.assign, arena);
        }
        if (service->uplink->addresses && service->has_joined && !*service->failure.text &&
            !service->has_disconnected && !is_silent_for(service, DISCONNECT_TIMEOUT_MS))
            disconnect(service);
    }
    g_clear_pointer(&service->mailbox.link, link_close);
    if (service->presence_fd >= 0)
        close(service->presence_fd);
    service->presence_fd = -1;
    return *service->failure.text ? failure_pass_on(err, &service->failure) : 0;
}

void troupe_service_stop(struct troupe_service *service)
{
    service->is_stopped = true;
}

static struct texts copy_tags(const char *const *tags, struct arena *arena)
{
    size_t count = tags ? g_strv_length((char **)tags) : 0;
    const char **copies = arena_new(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        copies[i] = arena_adopt(arena, g_utf8_make_valid(tags[i], -1));
    return (struct texts){copies, count};
}

static int check_service(const char *name, const struct troupe_agent *agent,
                         struct troupe_error *err)
{
    if (failure_check_text(err, "the service's name", name) < 0)
        return -1;
    if (!*name || name[text_fit(name, NAME_BYTES_MAX)])
        return failure_set(err, TROUPE_ERROR_INVALID, "a service's name has 1 to %d bytes",
                           NAME_BYTES_MAX);
    if (!agent || !agent->decide || !agent->execute)
        return failure_set(err, TROUPE_ERROR_INVALID, "an agent needs both decide and execute");
    return 0;
}

struct troupe_service *troupe_service_create(const char *name, const struct troupe_agent *agent,
                                             const char *const *tags, struct troupe_error *err)
{
    if (check_service(name, agent, err) < 0)
        return NULL;
    /* Not http_global_init, which would have the host ignore SIGPIPE. */
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code) {
        failure_set(err, TROUPE_ERROR_FAILED, "cannot start libcurl: %s", curl_easy_strerror(code));
        return NULL;
    }
    struct arena *arena = arena_create();
    struct troupe_service *service = arena_new(arena, struct troupe_service, 1);
    const char **services = arena_new(arena, const char *, 1);
    services[0] = arena_text(arena, name);
    service->arena = arena;
    service->agent = *agent;
    service->presence_fd = -1;
    service->http = http_create();
    service->external_actor = (struct external_actor){on_message, on_wait, service};
    service->mailbox.external_actor = &service->external_actor;
    service->offer = (struct offer){"", {services, 1}, copy_tags(tags, arena)};
    service->heartbeat = (struct msg_heartbeat){arena_printf(arena, "%s-%d", name, getpid()),
                                                getpid(), .fleet = &service->offer};
    return service;
}

void troupe_service_destroy(struct troupe_service *service)
{
    if (!service)
        return;
    http_destroy(service->http);
    curl_global_cleanup();
    uplink_close(service->uplink);
    arena_destroy(service->arena);
}
