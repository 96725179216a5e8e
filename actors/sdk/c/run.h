/* run.h - what runs and conversations share. Each handle has a connection from the pool, and
 * joins the pool's private worker once it needs one. */
#ifndef ACTORS_SDK_C_RUN_H
#define ACTORS_SDK_C_RUN_H
#include "actors/client/attach.h"
#include "actors/client/blocking.h"
#include "actors/sdk/c/pool.h"
#include "actors/sdk/c/troupe.h"

struct listener {
    troupe_event_handler *handler; /* or NULL */
    void *context;
};

struct troupe_run {
    struct arena *arena;
    struct connection *connection;
    struct client *client; /* of that connection */
    struct id id;
    const struct pipeline *pipeline; /* as it was when the handle was made */
    struct feed *feed;               /* while either of these listens */
    struct listener subscriber, turn_listener;
    bool has_zero_ceiling; /* from the latest options that it was given */
    bool has_ended;        /* and so has no more use for a worker */
};

/* Adds the attachments, the workspace, the worker and the ceiling. */
struct troupe_run *sdk_run_submit(struct msg_submit submission, const struct attached *attached,
                                  const struct troupe_options *options, struct troupe_error *err);

/* A request about the run. The answer goes in the arena. A refusal keeps its code. */
int sdk_run_ask(struct troupe_run *run, struct msg request, struct msg *answer, struct arena *arena,
                struct troupe_error *err);
/* The same, when there is nothing to read in the answer. */
int sdk_run_order(struct troupe_run *run, struct msg request, struct troupe_error *err);
/* The worker to offer it. */
const char *sdk_run_worker(struct troupe_run *run, struct troupe_error *err);

/* Sets one of the run's two listeners. The first starts the events, from now or from the start. */
int sdk_run_listen(struct troupe_run *run, struct listener *place, struct listener listener,
                   bool from_now, struct troupe_error *err);

/* Its result, in the arena, once it has reached what `show` asks for and its events have been
 * passed on. */
const struct msg_result *sdk_run_await(struct troupe_run *run, struct msg_show show,
                                       struct arena *arena, struct troupe_error *err);

/* A program that zero-initialises its options has set a ceiling of zero without meaning to. For a
 * handle that was given one, this adds that cause to the message, in the arena. */
const char *sdk_run_explain(const struct troupe_run *run, const char *message, struct arena *arena);

int sdk_read_usd(double usd, struct maybe_int *nanousd, struct troupe_error *err);
#endif
