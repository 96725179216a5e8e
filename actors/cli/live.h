/* live.h - a run as it happens, on standard error: each participant's text under its name. */
#ifndef ACTORS_CLI_LIVE_H
#define ACTORS_CLI_LIVE_H
#include "actors/cli/describe.h"
#include "actors/client/feed.h"
#include "common/base/limits.h"

/* Start it zeroed. */
struct live {
    int64_t turn;       /* that has the screen, or 0. Others beside it are shown as they end */
    int64_t call;       /* whose text is being shown */
    size_t shown_bytes; /* of that text */
    bool mid_line, began;
    bool in_reasoning;     /* what was last shown of that call is its reasoning */
    bool has_replied;      /* a reply of its model has been shown under the latest heading */
    bool ends_with_output; /* the last text shown was a final output */
    int64_t last_turn;     /* whose text was shown last */
    int outputs;
    bool ends_with_reply;
    char agent[NAME_BYTES_MAX + 1]; /* under whose name that text was shown */
    guint reply_hash;               /* of its reply, once its turn has ended */
    bool awaits_delegates;          /* it has delegated, so a turn that begins takes the screen */
    bool has_delegations;           /* the run has had some, so turns come back to the screen */
    struct spending spending;       /* by the calls shown */
};

struct feed_handlers live_handlers(struct live *live);
/* Leaves the cursor at the start of a line, below the text. */
void live_end(struct live *live);
#endif
