/* pipeline_options.h - what a load of a pipeline file depends on, besides the file. */
#ifndef ACTORS_LOADER_PIPELINE_OPTIONS_H
#define ACTORS_LOADER_PIPELINE_OPTIONS_H
#include "common/protocol/types.h"

struct pipeline_options {
    const char *model;        /* replaces the model of every model agent, or NULL */
    char *const *environment; /* for ${VAR} and TROUPE_PRICES */
    int64_t now_ms;           /* wall time, for prices that change on a date */
    bool for_fleet;           /* the paths of its commands then start from the workspace */
    bool for_conversation;    /* its flow is then one agent */
    const char *agent;        /* which one; or NULL, if there is only one */
    const char *text;         /* UTF-8, in place of the file's; the path then only labels errors */
    bool is_from_network;     /* its author may not read this host's files, so it can name none */
};
#endif
