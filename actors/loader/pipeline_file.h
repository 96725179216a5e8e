/* pipeline_file.h - reads the file that a user wrote into the pipeline that is submitted. */
#ifndef ACTORS_LOADER_PIPELINE_FILE_H
#define ACTORS_LOADER_PIPELINE_FILE_H
#include "common/protocol/types.h"

struct pipeline_options {
    const char *model;        /* replaces the model of every model agent, or NULL */
    char *const *environment; /* for ${VAR} and TROUPE_PRICES */
    int64_t now_ms;           /* wall time, for prices that change on a date */
    bool for_fleet;           /* the paths of its commands then start from the workspace */
    bool for_conversation;    /* its flow is then one agent */
    const char *agent;        /* which one; or NULL, if there is only one */
    const char *text;         /* UTF-8, in place of the file's; the path then only labels errors */
};

/* The result is in the arena. On failure, err is one line: "FILE:LINE: cause; remedy". */
const struct pipeline *pipeline_file_load(const char *path, const struct pipeline_options *options,
                                          struct arena *arena, struct error *err);

/* The key variable of each built-in provider in turn, and then NULL. */
const char *pipeline_file_key_variable(size_t index);
#endif
