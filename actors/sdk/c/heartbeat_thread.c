#include "actors/sdk/c/heartbeat_thread.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#define ROUND_MS 50

struct heartbeat_thread {
    const struct wait_hook *wait_hook;
    pthread_t thread;
    GMutex lease; /* held by the thread that may use the lease */
    GCond ending;
    bool has_ended;
};

static void *run_thread(void *context)
{
    struct heartbeat_thread *heartbeat_thread = context;
    g_mutex_lock(&heartbeat_thread->lease);
    while (!heartbeat_thread->has_ended) {
        int wait_ms = ROUND_MS;
        wait_hook_poll(heartbeat_thread->wait_hook, &wait_ms);
        g_cond_wait_until(&heartbeat_thread->ending, &heartbeat_thread->lease,
                          g_get_monotonic_time() + MAX(wait_ms, 1) * G_TIME_SPAN_MILLISECOND);
    }
    g_mutex_unlock(&heartbeat_thread->lease);
    return NULL;
}

static void release(struct heartbeat_thread *heartbeat_thread)
{
    g_mutex_clear(&heartbeat_thread->lease);
    g_cond_clear(&heartbeat_thread->ending);
    g_free(heartbeat_thread);
}

struct heartbeat_thread *heartbeat_thread_create(const struct wait_hook *wait_hook,
                                                 struct error *err)
{
    struct heartbeat_thread *heartbeat_thread = g_new0(struct heartbeat_thread, 1);
    heartbeat_thread->wait_hook = wait_hook;
    g_mutex_init(&heartbeat_thread->lease);
    g_cond_init(&heartbeat_thread->ending);
    heartbeat_thread_take_back(heartbeat_thread);
    /* Block all signals in the new thread, so that the host program's own threads get them. */
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    int cause =
        pthread_create(&heartbeat_thread->thread, &attributes, run_thread, heartbeat_thread);
    pthread_attr_destroy(&attributes);
    if (!cause)
        return heartbeat_thread;
    error_set(err, "cannot start a thread: %s", strerror(cause));
    heartbeat_thread_hand_over(heartbeat_thread);
    release(heartbeat_thread);
    return NULL;
}

void heartbeat_thread_destroy(struct heartbeat_thread *heartbeat_thread)
{
    if (!heartbeat_thread)
        return;
    heartbeat_thread->has_ended = true;
    g_cond_signal(&heartbeat_thread->ending);
    heartbeat_thread_hand_over(heartbeat_thread);
    pthread_join(heartbeat_thread->thread, NULL);
    release(heartbeat_thread);
}

void heartbeat_thread_hand_over(struct heartbeat_thread *heartbeat_thread)
{
    g_mutex_unlock(&heartbeat_thread->lease);
}

void heartbeat_thread_take_back(struct heartbeat_thread *heartbeat_thread)
{
    g_mutex_lock(&heartbeat_thread->lease);
}
