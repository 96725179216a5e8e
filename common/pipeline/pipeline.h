/* pipeline.h - questions about a submitted pipeline. */
#ifndef COMMON_PIPELINE_PIPELINE_H
#define COMMON_PIPELINE_PIPELINE_H
#include "common/protocol/types.h"

/* Checks what unpacking cannot: that it has participants, that its steps name only those, and that
 * it is within the limits. The rest of the code relies on this having passed. */
int pipeline_check(const struct pipeline *pipeline, struct error *err);

/* NULL if there is none of that name. */
const struct agent *pipeline_agent(const struct pipeline *pipeline, const char *name);

#define FALLBACKS_MAX 8
/* Its model for 0, and then each fallback in turn. NULL after the last. */
const struct model *agent_model(const struct agent *agent, size_t index);

bool pipeline_equals(const struct pipeline *a, const struct pipeline *b);
/* The same steps, taken by participants of the same names and kinds. Others may be missing in `b`.
 */
bool pipeline_has_same_flow(const struct pipeline *a, const struct pipeline *b);

bool pipeline_has_isolated(const struct pipeline *pipeline);
/* The pipeline with its whole flow in one isolated step, named "run". It borrows from the original.
 */
const struct pipeline *pipeline_isolate(const struct pipeline *pipeline, struct arena *arena);
/* True for such a pipeline, and for none that a file can describe. */
bool pipeline_is_isolated(const struct pipeline *pipeline);

bool step_has_agent(const struct step *step, const char *name);
/* For a fork: true if every step of `step` that comes before the named participant's first turn is
 * also in `earlier`. */
bool step_is_same_before(const struct step *earlier, const struct step *step, const char *name);

/* Fails if a model's price or its longest output is unknown, since a budget could not be enforced
 * for it. */
int pipeline_check_prices(const struct pipeline *pipeline, struct error *err);

/* The prefixes of the names of the budgets that `troupe batch` makes. */
#define BATCH_PREFIX "batch:"
#define UNNAMED_BATCH_PREFIX BATCH_PREFIX "unnamed-"
int budget_check_name(const char *name, struct error *err);

/* The prefix of the name of a default budget; see default_budget.h. */
#define DEFAULT_BUDGET_PREFIX "default:"
bool pipeline_is_on_default_budget(const struct pipeline *pipeline);
/* True if its file sets a budget. That needs every model's price. The default budget alone does
 * not, since it would shut out a model for the sake of a ceiling that nobody asked for. */
bool pipeline_has_chosen_budget(const struct pipeline *pipeline);

/* A batch's name and a row's id, as listings show them. */
#define BATCH_LABEL_BYTES_MAX 200
/* The most keys in one `find`. */
#define FIND_KEYS_MAX 256

/* True if what it does can depend on the files of its workspace. */
bool tool_uses_files(const struct tool *tool);
bool agent_uses_files(const struct agent *agent);
#endif
