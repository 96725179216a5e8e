/* gateway.h - what every request to troupe-web can reach. */
#ifndef ACTORS_WEB_GATEWAY_H
#define ACTORS_WEB_GATEWAY_H
#include "actors/client/web_access.h"
#include "actors/telemetry/run_metrics.h"
#include "actors/web/drafts.h"
#include "actors/web/guesses.h"
#include "actors/web/publications.h"
#include "actors/web/rows.h"
#include "actors/web/stories.h"
#include "actors/web/web_address.h"

struct gateway {
    struct web_address web_address; /* all NULL on standard input */
    struct publications publications;
    int64_t started_ms;
    struct token_digest owner;
    struct guesses guesses;
    struct client *client; /* once requests are served, nothing may block on it */
    struct feed *feed;
    struct drafts *drafts;
    enum peer_role role; /* of its own key, which bounds all of its tokens */
    struct rows *rows;
    struct stories *stories;
    struct metrics *metrics;
    struct traces *traces;
    unsigned held_by_callers, held_by_others; /* exchanges */
    GQueue openai_requests;                   /* the latest, for openai_retries.c */
    GHashTable *mcp_calls; /* the exchanges of those that can be cancelled, by their keys */
};

/* Waits for the broker's first answer. Clear the gateway even after a failure. */
int gateway_connect(struct gateway *gateway, struct error *err);
/* The gateway's worker lives on until its runs have stopped. */
void gateway_clear(struct gateway *gateway);

/* The worker to offer a run: the gateway's own, which is started if need be, or WORKER_FLEET. */
const char *gateway_worker(struct gateway *gateway, bool on_fleet, struct error *err);

/* Takes in what the broker has sent. */
void gateway_pump(struct gateway *gateway);
/* True, and said on standard error, once `troupe stop` has ended the local broker. Carrying on
 * would start it again. */
bool gateway_is_stopped(const struct gateway *gateway);
/* Sleeps until that or one of the others may have work, or for wait_ms. */
int gateway_wait(struct gateway *gateway, int signal_fd, int request_fd, int wait_ms,
                 struct error *err);
#endif
