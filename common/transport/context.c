#include "common/transport/context.h"

#include <czmq.h>
#include <sched.h>
#include <sys/eventfd.h>

/* What a context needs to open its first socket: an I/O thread and a reaper, a mailbox and a poller
 * for each, and mailboxes for itself and the socket. */
#define CONTEXT_THREADS 2
#define CONTEXT_DESCRIPTORS 6

static void *preloaded_context;

/* The first context in a process starts libzmq's multicast library, which reads /etc/protocols in
 * a hundred system calls. This one is not czmq's, and never gets a socket. */
void transport_preload(void)
{
    preloaded_context = zmq_ctx_new();
}

int transport_check_descriptors(int count, struct error *err)
{
    int fds[CONTEXT_DESCRIPTORS];
    int opened = 0;
    g_assert(count <= CONTEXT_DESCRIPTORS);
    while (opened < count && (fds[opened] = eventfd(0, EFD_CLOEXEC)) >= 0)
        opened++;
    int status = opened < count ? error_set_errno(err, "cannot open a socket") : 0;
    while (opened > 0)
        close(fds[--opened]);
    return status;
}

struct trial_thread {
    pthread_t handle;
    pid_t id;
    GMutex *hold;
};

static void *wait_for_release(void *context)
{
    struct trial_thread *thread = context;
    thread->id = gettid();
    g_mutex_lock(thread->hold);
    g_mutex_unlock(thread->hold);
    return NULL;
}

/* libzmq aborts if it cannot start a thread, and only trying tells whether it could. */
static int check_threads(struct error *err)
{
    static GMutex hold;
    struct trial_thread threads[CONTEXT_THREADS];
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    int started = 0;
    int cause = 0;
    g_mutex_lock(&hold);
    while (started < CONTEXT_THREADS && !cause) {
        struct trial_thread *thread = &threads[started];
        thread->hold = &hold;
        cause = pthread_create(&thread->handle, &attributes, wait_for_release, thread);
        started += !cause;
    }
    g_mutex_unlock(&hold);
    pthread_attr_destroy(&attributes);
    for (int i = 0; i < started; i++) {
        pthread_join(threads[i].handle, NULL);
        /* A thread counts against the limit for a moment after it is joined. */
        while (tgkill(getpid(), threads[i].id, 0) == 0)
            sched_yield();
    }
    return cause ? error_set(err, "cannot start a thread: %s", strerror(cause)) : 0;
}

/* Left to itself, czmq takes over SIGINT and SIGTERM, reseeds rand() and logs to standard output.
 * Telling it to install no handler also removes one that a host of libtroupe got from it. */
static void init_czmq(void)
{
    struct sigaction on_interrupt;
    struct sigaction on_terminate;
    sigaction(SIGINT, NULL, &on_interrupt);
    sigaction(SIGTERM, NULL, &on_terminate);
    zsys_handler_set(NULL);
    sigaction(SIGINT, &on_interrupt, NULL);
    sigaction(SIGTERM, &on_terminate, NULL);

    int32_t scratch[2];
    char *random_state = initstate(1, (char *)scratch, sizeof scratch);
    zsys_init();
    setstate(random_state);
    zsys_set_logstream(stderr);
}

/* The first socket starts the threads, which inherit the caller's scheduling policy. Under
 * SCHED_BATCH they do not preempt the main thread for each message, and so handle several at once.
 * ZeroMQ's own option for this aborts where the policy is not allowed. */
static void start_threads(void)
{
    const struct sched_param none = {0};
    bool changed =
        sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &none) == 0;
    zsock_t *first = zsock_new_checked(ZMQ_PAIR, NULL, 0);
    if (changed)
        sched_setscheduler(0, SCHED_OTHER, &none);
    zsock_destroy(&first);
}

int transport_start(struct error *err)
{
    static GMutex lock;
    static pid_t started_in; /* czmq forgets its context and its settings in a forked child */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (started_in == getpid())
        return 0;
    if (!preloaded_context &&
        (transport_check_descriptors(CONTEXT_DESCRIPTORS, err) < 0 || check_threads(err) < 0))
        return -1;
    init_czmq();
    start_threads();
    started_in = getpid();
    return 0;
}
