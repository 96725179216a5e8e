#include "broker/core/flow/background.h"

#include "broker/core/scheduler/leases.h"

void background_end(struct core *core, struct activation *background, int64_t report,
                    struct record record)
{
    if (background->turn)
        core_emit_on(core, background->turn->lease, report, record);
    else
        core_emit_for(core, background, record);
    leases_vacate(core, background);
}
