/* index.h - what the core keeps in the store beside the records, and how it asks for it back. */
#ifndef BROKER_INDEX_H
#define BROKER_INDEX_H
#include "common/protocol/types.h"

enum run_scope {
    RUNS_ACTIVE, /* they have work for actors, so a broker replays them as it starts */
    RUNS_UNFINISHED,
    RUNS_ALL,
};

struct run_entry {
    struct run_row row;
    const char *key;      /* that it was submitted with, or NULL */
    enum run_scope scope; /* the narrowest that holds it */
};

enum run_selection {
    SELECT_SCOPE,  /* newest first */
    SELECT_WORKER, /* those whose row names `worker`, or with NULL any worker */
    SELECT_WAKING, /* those with a wakeup, soonest first */
};

struct run_query {
    enum run_selection selection;
    enum run_scope scope;
    const char *id_prefix; /* or NULL */
    int64_t before_seq;    /* or 0 */
    const char *worker;
};

/* The records of one run, named by id or as the latest with a key; with neither, of all runs.
 * Oldest first. */
struct record_query {
    const char *run;
    const char *key;
    int64_t after_seq;
};

/* A fact is a struct under a name. Their names begin with one of these. */
#define FACT_BUDGET "budget/"
#define FACT_BUDGET_USER "budget-user/" /* one for each run of an unnamed batch with a budget */
#define FACT_SPEND "spend/"
#define FACT_SCORES "scores/"
#define FACT_RECEIPT "receipt/"
#define FACT_CHECKPOINT "checkpoint/" /* by the run's id */
#define FACT_PROMPT_KEY "prompt-key/" /* by the run's id and the key's digest */
#define FACT_PROVIDER "provider/"
#define FACT_SCHEDULE "schedule/"                       /* its row */
#define FACT_SCHEDULE_DEFINITION "schedule-definition/" /* the message that set it */
#define FACT_KEY "key/"
#define FACT_IDENTITY "key-of-broker/"
#define FACT_PENDING "pending/" /* a request for approval, in full, until it is closed */
#define FACT_REQUEST "request/" /* its head, until its run is pruned */

/* In the order of their names. */
struct fact_query {
    const char *prefix;
    const char *after; /* a name, or NULL */
};

struct blob_state {
    bool exists;
    int64_t size;
    int64_t stored; /* it reaches the size only once the content has been checked */
    bool is_used;   /* by the run that was asked about */
};

/* Visitors borrow what they are given, and return false to end the reading. */
typedef bool bytes_visitor(void *context, struct bytes packed);
typedef bool row_visitor(void *context, const struct run_row *row);
#endif
