#include "actors/sdk/c/pool.h"

#include <unistd.h>

#include "common/pipeline/variables.h"

/* Further connections are closed as they come back. */
#define IDLE_MAX 256

/* What the program was like when a connection or a worker was made. */
struct origin {
    char **environment;
    uid_t user;
    gid_t group;
};

struct shared_worker {
    struct private_worker *process;
    struct origin origin;
    struct home *home;
    struct arena *arena;
    struct variables variables;
    size_t users; /* connections, and the pool while this is its worker */
};

struct pooled {
    struct connection connection;
    struct origin origin;
};

static struct {
    GMutex lock;
    size_t holders;
    GQueue idle; /* struct pooled */
    struct shared_worker *worker;
} pool;

static struct origin origin_now(void)
{
    return (struct origin){g_get_environ(), geteuid(), getegid()};
}

static bool is_current(const struct origin *origin, const struct home *home)
{
    return environ && g_strv_equal((const char **)origin->environment, (const char **)environ) &&
           origin->user == geteuid() && origin->group == getegid() &&
           home_check(home, &(struct error){0}) == 0;
}

static void pooled_destroy(void *data)
{
    struct pooled *pooled = data;
    client_close(pooled->connection.client);
    g_strfreev(pooled->origin.environment);
    g_free(pooled);
}

static struct shared_worker *worker_start(const char *home_path, struct error *err)
{
    g_autoptr(Home) home = home_open(home_path, err);
    struct private_worker *process =
        home ? private_worker_start(home, WORKER_SLOTS_USUAL, err) : NULL;
    if (!process)
        return NULL;
    struct arena *arena = arena_create();
    struct shared_worker *worker = arena_new(arena, struct shared_worker, 1);
    *worker = (struct shared_worker){process, origin_now(),          g_steal_pointer(&home),
                                     arena,   variables_here(arena), .users = 1};
    return worker;
}

/* Without the lock, since the last user waits for the worker to end. */
static void worker_unref(struct shared_worker *worker)
{
    g_mutex_lock(&pool.lock);
    bool is_last = worker && --worker->users == 0;
    g_mutex_unlock(&pool.lock);
    if (!is_last)
        return;
    private_worker_end(worker->process);
    g_strfreev(worker->origin.environment);
    home_close(worker->home);
    arena_destroy(worker->arena);
}

void pool_hold(void)
{
    g_mutex_lock(&pool.lock);
    pool.holders++;
    g_mutex_unlock(&pool.lock);
}

void pool_release(void)
{
    GQueue idle = G_QUEUE_INIT;
    struct shared_worker *worker = NULL;
    g_mutex_lock(&pool.lock);
    if (--pool.holders == 0) {
        idle = pool.idle;
        g_queue_init(&pool.idle);
        worker = g_steal_pointer(&pool.worker);
    }
    g_mutex_unlock(&pool.lock);
    worker_unref(worker);
    g_queue_clear_full(&idle, pooled_destroy);
}

static struct pooled *pop_idle(void)
{
    g_mutex_lock(&pool.lock);
    struct pooled *pooled = g_queue_pop_tail(&pool.idle);
    g_mutex_unlock(&pool.lock);
    return pooled;
}

struct connection *pool_take(struct error *err)
{
    /* A relative TROUPE_HOME changes with the current directory. */
    g_autofree char *path = home_path();
    struct pooled *pooled;
    while ((pooled = pop_idle())) {
        const struct home *home = pooled->connection.client->home;
        if (g_str_equal(home->path, path) && is_current(&pooled->origin, home))
            break;
        pooled_destroy(pooled);
    }
    struct client *client = pooled ? pooled->connection.client : client_open(0, err);
    if (!client)
        return NULL;
    if (!pooled)
        pooled = g_memdup2(&(struct pooled){{client}, origin_now()}, sizeof *pooled);
    client->on_fleet = client->uplink->to_fleet;
    pool_hold();
    return &pooled->connection;
}

void pool_give_back(struct connection *connection)
{
    const struct client *client = connection->client;
    pool_leave_worker(connection, false);
    /* A request that is still open would be sent again on behalf of the next handle. */
    bool is_clean =
        client->welcomed && !client_requests_in_flight(client) && !client->answered.length;
    g_mutex_lock(&pool.lock);
    bool is_kept = is_clean && pool.idle.length < IDLE_MAX;
    if (is_kept)
        g_queue_push_tail(&pool.idle, connection);
    g_mutex_unlock(&pool.lock);
    if (!is_kept)
        pooled_destroy(connection);
    pool_release();
}

int pool_join_worker(struct connection *connection, struct error *err)
{
    struct client *client = connection->client;
    struct shared_worker *outdated = NULL;
    g_mutex_lock(&pool.lock);
    struct shared_worker *worker = pool.worker;
    if (!worker || !g_str_equal(worker->home->path, client->home->path) ||
        !is_current(&worker->origin, worker->home) || private_worker_has_gone(worker->process)) {
        outdated = worker;
        worker = pool.worker = worker_start(client->home->path, err);
    }
    if (worker)
        worker->users++;
    g_mutex_unlock(&pool.lock);
    worker_unref(outdated);
    if (!worker)
        return -1;
    connection->worker = worker;
    client->worker = worker->process;
    link_set_worker_variables(client->link, &worker->variables);
    return 0;
}

void pool_leave_worker(struct connection *connection, bool retire)
{
    struct shared_worker *worker = g_steal_pointer(&connection->worker);
    connection->client->worker = NULL;
    g_mutex_lock(&pool.lock);
    struct shared_worker *retired =
        retire && worker == pool.worker ? g_steal_pointer(&pool.worker) : NULL;
    g_mutex_unlock(&pool.lock);
    worker_unref(retired);
    worker_unref(worker);
}

int pool_detach_run(struct connection *connection, struct id run, struct error *err)
{
    if (!connection->worker)
        return 0;
    g_mutex_lock(&pool.lock);
    int status = private_worker_keep_run(connection->worker->process, run, err);
    g_mutex_unlock(&pool.lock);
    /* The worker would keep the run for good, even once a later handle had resumed it there. */
    pool_leave_worker(connection, true);
    return status;
}
