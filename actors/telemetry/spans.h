/* spans.h - pairs the records that begin and end things, for whoever accounts for time and money.
 * No I/O. It can start anywhere in the journal, and turns of one run may overlap. */
#ifndef ACTORS_TELEMETRY_SPANS_H
#define ACTORS_TELEMETRY_SPANS_H
#include "common/protocol/record.h"

/* A run's first record begins the span that holds all its others. */
#define SPAN_ROOT 1

enum span_kind {
    /* Its name is the pipeline's. Each resume of a failed run adds another such span. */
    SPAN_RUN,
    SPAN_TURN,      /* named for the participant */
    SPAN_CALL,      /* named for the model */
    SPAN_LATE_CALL, /* the report of a call whose span has already ended as lost */
    SPAN_TOOL,
    SPAN_JOB,      /* named for the job's id */
    SPAN_APPROVAL, /* named for the tool, or else the kind of request */
    /* Time between turns. It is named for what ended it: "worker", "resume", or a prompt's
     * source. */
    SPAN_WAIT,
    SPAN_KIND_COUNT,
};

struct span {
    enum span_kind kind;
    const char *run;
    int64_t id;     /* a run_seq, the same whether or not the start was seen */
    int64_t parent; /* the id of a turn, or SPAN_ROOT; 0 for the root */
    int64_t start_ms, end_ms;
    bool start_unseen; /* it began at start_ms or earlier */
    const char *name;  /* "" if only the starting record had it, and that was not seen */
    const char *agent, *provider;
    const char *input; /* the start of the task, prompt, arguments or command; or NULL */
    const char *outcome;
    bool failed;
    const char *error;
    const struct record *end; /* NULL if no record of its own ended it */
    int64_t replaced_nanousd; /* a late call: the unconfirmed charge that no longer holds */
};

/* True for a model call that summarised an agent's context. */
static inline bool span_is_summary(const struct span *span)
{
    return span->kind == SPAN_CALL && span->end && span->end->model_call.purpose == PURPOSE_SUMMARY;
}

typedef struct spans Spans;

/* The span is valid only during the call. */
typedef void span_handler(void *context, const struct span *span);

/* Up to input_bytes_max of each input is kept. */
struct spans *spans_create(size_t input_bytes_max, span_handler *on_end, void *context);
void spans_destroy(struct spans *spans);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spans, spans_destroy)

void spans_feed(struct spans *spans, const struct record *record);
/* Ends what is open in the run, with the outcome "open". */
void spans_cut(struct spans *spans, const char *run, int64_t now_ms);

/* Memory is bounded by forgetting the runs that have been quiet longest. This counts their open
 * spans, which may yet end, with their starts unseen. */
int64_t spans_forgotten(const struct spans *spans);
#endif
