#include "actors/tools/concurrent.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/clock.h"

struct call {
    struct concurrent_calls *all;
    size_t index;
    struct arena *arena;
    GThread *thread;
};

struct concurrent_calls {
    struct toolbox *toolbox;
    const struct wait_hook *own_hook; /* the calling thread's */
    struct tool_context for_threads;
    struct wait_hook stop_hook; /* its descriptor becomes readable when the tools are to give up */
    int is_stopping;            /* atomic */
    int ended_fd;               /* readable when `ended` has grown */
    struct action_list actions;
    struct call *calls;
    GMutex lock; /* for `ended` and `ended_count` */
    struct ended_call *ended;
    size_t ended_count, taken_count;
};

static bool may_go_on(void *context, UNUSED int *wait_ms)
{
    struct concurrent_calls *all = context;
    return !g_atomic_int_get(&all->is_stopping);
}

static void *run_call(void *context)
{
    const struct call *call = context;
    struct concurrent_calls *all = call->all;
    int64_t started_ms = clock_monotonic_ms();
    struct tool_result result =
        toolbox_run(all->toolbox, &all->for_threads, &all->actions.items[call->index], call->arena);
    g_mutex_lock(&all->lock);
    all->ended[all->ended_count++] =
        (struct ended_call){call->index, result, clock_monotonic_ms() - started_ms};
    g_mutex_unlock(&all->lock);
    eventfd_write(all->ended_fd, 1);
    return NULL;
}

static int create_event(void)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) /* as GLib does for a thread; the broker gives the turn to another actor */
        g_error("cannot create an eventfd");
    return fd;
}

struct concurrent_calls *concurrent_start(struct toolbox *toolbox,
                                          const struct tool_context *tool_context,
                                          struct action_list actions)
{
    struct concurrent_calls *all = g_new(struct concurrent_calls, 1);
    *all = (struct concurrent_calls){.toolbox = toolbox,
                                     .own_hook = tool_context->wait_hook,
                                     .for_threads = *tool_context,
                                     .stop_hook = {create_event(), may_go_on, all},
                                     .ended_fd = create_event(),
                                     .actions = actions,
                                     .calls = g_new(struct call, actions.count),
                                     .ended = g_new(struct ended_call, actions.count)};
    all->for_threads.wait_hook = &all->stop_hook;
    g_mutex_init(&all->lock);
    for (size_t i = 0; i < actions.count; i++) {
        all->calls[i] = (struct call){all, i, arena_create()};
        all->calls[i].thread = g_thread_new("tool", run_call, &all->calls[i]);
    }
    return all;
}

static struct ended_calls take_ended(struct concurrent_calls *all)
{
    eventfd_read(all->ended_fd, &(eventfd_t){0});
    g_mutex_lock(&all->lock);
    struct ended_calls ended = {all->ended + all->taken_count, all->ended_count - all->taken_count};
    all->taken_count = all->ended_count;
    g_mutex_unlock(&all->lock);
    return ended;
}

struct ended_calls concurrent_wait(struct concurrent_calls *calls)
{
    for (;;) {
        struct ended_calls ended = take_ended(calls);
        if (ended.count || calls->taken_count == calls->actions.count)
            return ended;
        int wait_ms = INT_MAX;
        if (!wait_hook_poll(calls->own_hook, &wait_ms)) {
            g_atomic_int_set(&calls->is_stopping, true);
            eventfd_write(calls->stop_hook.fd, 1);
        }
        struct pollfd fds[] = {{calls->ended_fd, POLLIN}, {wait_hook_fd(calls->own_hook), POLLIN}};
        poll(fds, G_N_ELEMENTS(fds), wait_ms);
    }
}

void concurrent_destroy(struct concurrent_calls *calls)
{
    for (size_t i = 0; i < calls->actions.count; i++) {
        g_thread_join(calls->calls[i].thread);
        arena_destroy(calls->calls[i].arena);
    }
    close(calls->stop_hook.fd);
    close(calls->ended_fd);
    g_mutex_clear(&calls->lock);
    g_free(calls->calls);
    g_free(calls->ended);
    g_free(calls);
}
