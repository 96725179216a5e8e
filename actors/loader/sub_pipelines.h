/* sub_pipelines.h - a participant that is another pipeline file: its `with`, and its own
 * participants, which join the outer pipeline's. */
#ifndef ACTORS_LOADER_SUB_PIPELINES_H
#define ACTORS_LOADER_SUB_PIPELINES_H
#include "actors/loader/map_keys.h"

/* Completes the participant that `node` defines, from the pipeline that `inner` has just read. That
 * pipeline's participants are renamed. */
int sub_pipeline_attach(struct loader *loader, const struct node *node, struct loader *inner,
                        const struct pipeline *pipeline);

/* Whether the participant's `with` sets this input. */
bool sub_pipeline_sets(struct loader *loader, const struct agent *agent, const struct input *input);

/* Fails at `step` if the participant needs an input that only a delegating model could give. */
int sub_pipeline_check_step(struct loader *loader, const struct node *step,
                            const struct agent *agent);

/* A pipeline has no actor whose reply a person could review. So they review the replies of all its
 * participants, or only of those that give its output. */
void sub_pipeline_approve(struct loader *loader, const struct agent *agent, bool only_output);

/* Sets loader->everyone. Call it once the participants will change no more. */
int sub_pipelines_list_everyone(struct loader *loader);
#endif
