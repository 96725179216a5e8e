#include "actors/kinds/apply/apply.h"

#include "actors/isolation/patch.h"
#include "actors/runtime/lease_blobs.h"

const struct turn_end *apply_take_turn(struct lease *lease)
{
    const struct patch *chosen = lease->assignment->patch;
    struct bytes content = {0};
    struct error err = {"it is outside an apply step, and so has no patch"};
    if (!chosen ||
        (chosen->blob && lease_download(lease, chosen->blob, &content, lease->arena, &err) < 0))
        return lease->mailbox->halted ? NULL
                                      : lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
    if (!lease_intend(lease, &(struct msg_proceed){0}))
        return NULL;
    struct tool_context place = lease_tool_context(lease);
    const char *summary = patch_apply(&place, chosen->name, content, lease->arena, &err);
    return summary ? lease_success(lease, summary)
                   : lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
}
