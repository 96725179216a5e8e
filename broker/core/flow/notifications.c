#include "broker/core/flow/notifications.h"

#include "broker/core/flow/background.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/scheduler/workers.h"
#include "common/base/each.h"

void notifications_finish(struct core *core, struct activation *background, int64_t report,
                          const char *error)
{
    background_end(core, background, report,
                   (struct record){.type = RECORD_NOTIFIED,
                                   .notified = {background->notification.run_seq, error}});
}

static struct activation *first_notification(const struct run *run)
{
    EACH_IN (struct activation, background, run->background.activations)
        if (background->lease_kind == LEASE_NOTIFY)
            return background;
    return NULL;
}

void notifications_advance(struct core *core, struct run *run)
{
    struct activation *background;
    while ((background = first_notification(run)) && background->trouble.deaths >= DEATHS_MAX)
        notifications_finish(core, background, 0, "its actor kept dying");
    if (background && !activation_held_lease(background) && workers_has(core, run->worker))
        leases_request(core, background, false);
}
