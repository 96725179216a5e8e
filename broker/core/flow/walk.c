#include "broker/core/flow/walk.h"

enum flow_state walk_note_trouble(struct walk_context *context, enum pause_reason reason,
                                  const char *who, const char *why, const struct cause *cause)
{
    enum flow_state state = reason ? FLOW_BLOCKED : FLOW_FAILED;
    context->troubles++;
    if (state > context->trouble_state) {
        context->trouble_state = state;
        context->reason = reason;
        error_set(&context->trouble, "%s: %s", who, why);
        context->cause = cause ? *cause : (struct cause){0};
    }
    return state;
}

bool walk_others_have_finished(enum flow_state state)
{
    enum flow_state awaited = FLOW_BUSY | FLOW_AWAITS_JOB;
    if (state & FLOW_FAILED)
        awaited |= FLOW_AWAITS_ADMISSION | FLOW_AWAITS_PERSON | FLOW_AWAITS_WAKEUP;
    return !(state & awaited);
}
