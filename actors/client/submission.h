/* submission.h - reads and checks a pipeline file before it is submitted. */
#ifndef ACTORS_CLIENT_SUBMISSION_H
#define ACTORS_CLIENT_SUBMISSION_H
#include "common/protocol/message.h"

/* FOR_FLEET can be added to either. */
enum purpose { FOR_PIPELINE, FOR_CONVERSATION, FOR_FLEET };

/* What the user asked for. Only the file is required. */
struct submission_options {
    const char *file;
    enum purpose purpose;
    const char *model;
    const char *agent;
    const char *workspace;
    struct maybe_int budget_nanousd;
    bool rerun;
    bool isolated;        /* the whole flow works in a private copy */
    bool is_from_network; /* as in struct pipeline_options */
    const char *text;     /* likewise */
};

/* The pipeline, in the arena. NULL on failure. */
const struct pipeline *submission_load_pipeline(const struct submission_options *options,
                                                struct arena *arena, struct error *err);

/* The broker's check of a private worker's variables, for when no broker has been asked yet. */
int submission_check_variables(const struct pipeline *pipeline, struct error *err);
/* Loads the pipeline, checks that its variables are set, and chooses the workspace. The caller
 * adds the task and the worker. */
int submission_prepare(const struct submission_options *options, struct msg_submit *submit,
                       struct arena *arena, struct error *err);
#endif
