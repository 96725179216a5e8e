#include "actors/sdk/c/keeper.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#define ROUND_MS 50

struct keeper {
    const struct vigil *vigil;
    pthread_t thread;
    GMutex lease; /* held by whoever has it */
    GCond ending;
    bool has_ended;
};

static void *keep(void *context)
{
    struct keeper *keeper = context;
    g_mutex_lock(&keeper->lease);
    while (!keeper->has_ended) {
        int wait_ms = ROUND_MS;
        vigil_attend(keeper->vigil, &wait_ms);
        g_cond_wait_until(&keeper->ending, &keeper->lease,
                          g_get_monotonic_time() + MAX(wait_ms, 1) * G_TIME_SPAN_MILLISECOND);
    }
    g_mutex_unlock(&keeper->lease);
    return NULL;
}

static void release(struct keeper *keeper)
{
    g_mutex_clear(&keeper->lease);
    g_cond_clear(&keeper->ending);
    g_free(keeper);
}

struct keeper *keeper_create(const struct vigil *vigil, struct error *err)
{
    struct keeper *keeper = g_new0(struct keeper, 1);
    keeper->vigil = vigil;
    g_mutex_init(&keeper->lease);
    g_cond_init(&keeper->ending);
    keeper_take_back(keeper);
    /* The host's signals are for the host's threads. */
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    int cause = pthread_create(&keeper->thread, &attributes, keep, keeper);
    pthread_attr_destroy(&attributes);
    if (!cause)
        return keeper;
    error_set(err, "cannot start a thread: %s", strerror(cause));
    keeper_hand_over(keeper);
    release(keeper);
    return NULL;
}

void keeper_destroy(struct keeper *keeper)
{
    if (!keeper)
        return;
    keeper->has_ended = true;
    g_cond_signal(&keeper->ending);
    keeper_hand_over(keeper);
    pthread_join(keeper->thread, NULL);
    release(keeper);
}

void keeper_hand_over(struct keeper *keeper)
{
    g_mutex_unlock(&keeper->lease);
}

void keeper_take_back(struct keeper *keeper)
{
    g_mutex_lock(&keeper->lease);
}
