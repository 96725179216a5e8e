/* pipeline_flow.h - the order of the steps, and which of them yield an output. */
#ifndef ACTORS_LOADER_PIPELINE_FLOW_H
#define ACTORS_LOADER_PIPELINE_FLOW_H
#include "actors/loader/loader.h"

/* All but `agents` are NULL when the file leaves them out. */
struct flow_nodes {
    const struct node *agents;
    const struct node *steps;
    const struct node *output_from;
    const struct node *intermediate_output_from;
};

/* Sets pipeline->flow and pipeline->agents, after agents_read. */
int flow_read(struct loader *loader, const struct flow_nodes *nodes, struct pipeline *pipeline);
#endif
