#include "actors/web/schedules.h"

#include "actors/client/blocking.h"
#include "common/base/clock.h"

/* Several offers in a row can be late before the broker takes the schedules for abandoned. */
#define OFFER_MS (SCHEDULE_SERVED_MS / 5)

struct schedules {
    struct gateway *gateway;
    struct arena *arena;
    struct schedule_ref_list served;
    int64_t next_offer_ms; /* monotonic; INT64_MAX while one is unanswered */
    struct error trouble;  /* that was last logged */
};

static int publish(struct schedules *schedules, const struct publication *publication,
                   struct schedule_ref *ref, struct error *err)
{
    struct msg set = {.type = MSG_SCHEDULE_SET,
                      .schedule_set = {publication->pipeline, publication->workspace, "", ""}};
    /* It leaves out the worker, so that several gateways can serve one schedule. */
    *ref = (struct schedule_ref){publication->pipeline->name,
                                 arena_text(schedules->arena, msg_digest(&set, "").text)};
    set.schedule_set.fingerprint = ref->fingerprint;
    if (!(set.schedule_set.worker = gateway_worker(schedules->gateway, false, err)) ||
        client_ask(schedules->gateway->client, set, &(struct msg){0}, schedules->arena, err) < 0)
        return error_set(err, "the schedule of %s: %s", ref->name, err->text);
    return 0;
}

struct schedules *schedules_publish(struct gateway *gateway, struct error *err)
{
    g_autoptr(Schedules) schedules = g_new(struct schedules, 1);
    *schedules = (struct schedules){gateway, arena_create()};
    struct schedule_ref *refs =
        arena_new(schedules->arena, struct schedule_ref, gateway->publications.count);
    schedules->served.items = refs;
    EACH (publication, gateway->publications) {
        const struct triggers *triggers = publication->pipeline->triggers;
        if (triggers && triggers->schedule &&
            publish(schedules, publication, &refs[schedules->served.count++], err) < 0)
            return NULL;
    }
    return g_steal_pointer(&schedules);
}

void schedules_destroy(struct schedules *schedules)
{
    if (!schedules)
        return;
    client_cancel(schedules->gateway->client, schedules);
    arena_destroy(schedules->arena);
    g_free(schedules);
}

/* `trouble` is "" for an offer that was taken. */
static void end_offer(struct schedules *schedules, const char *trouble)
{
    if (*trouble && !g_str_equal(trouble, schedules->trouble.text))
        log_line("%s", trouble);
    error_set(&schedules->trouble, "%s", trouble);
    schedules->next_offer_ms = clock_monotonic_ms() + OFFER_MS;
}

static void on_answer(void *schedules, const struct msg *answer)
{
    end_offer(schedules, answer->type == MSG_REFUSED ? answer->refused.error : "");
}

void schedules_keep_serving(struct schedules *schedules)
{
    if (!schedules->served.count || clock_monotonic_ms() < schedules->next_offer_ms)
        return;
    struct error err;
    const char *worker = gateway_worker(schedules->gateway, false, &err);
    if (!worker) {
        end_offer(schedules, err.text);
        return;
    }
    schedules->next_offer_ms = INT64_MAX;
    client_send(
        schedules->gateway->client,
        (struct msg){.type = MSG_SCHEDULE_SERVE, .schedule_serve = {schedules->served, worker}},
        ONE_PAGE, on_answer, schedules);
}
