/* startup.h - what a gateway does about its published pipelines before it takes requests. Both
 * calls wait for the broker. */
#ifndef ACTORS_WEB_STARTUP_H
#define ACTORS_WEB_STARTUP_H
#include "actors/web/gateway.h"

/* Fails if the broker would refuse every run of some pipeline. */
int startup_check(struct gateway *gateway, struct error *err);
/* Resumes the runs that an earlier gateway started and that lost their worker. Whoever asked for
 * them cannot: a caller has no right to, and a webhook's sender has gone. */
int startup_resume_runs(struct gateway *gateway, struct error *err);
#endif
