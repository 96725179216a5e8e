/* walk.h - one validation: where it is in the value, what it has found, and what it has spent. */
#ifndef COMMON_SCHEMA_WALK_H
#define COMMON_SCHEMA_WALK_H
#include <stdbool.h>
#include <time.h>

#include "common/schema/compiled.h"

/* Of a value, and of a part of the schema, in a fault. */
#define SHOWN_VALUE_BYTES_MAX 60
#define SHOWN_SCHEMA_BYTES_MAX 300

/* The way from a part of the value back to the whole, which has no step. */
struct trail {
    const struct trail *outer;
    const char *key; /* NULL for an item */
    size_t index;
};

struct report {
    GPtrArray *faults; /* text */
    size_t faults_max; /* 0 when only the verdict is wanted */
    int nesting;       /* how many explanations of alternatives this is inside */
};

struct walk {
    const struct schema *schema;
    const struct trail *trail;
    struct report report;
    int depth;
    GHashTable *verdicts; /* without them, references under alternatives take exponential time */
    json_t *names;        /* properties' names as values, kept since verdicts go by address */
    int64_t started_ms;
    clock_t started_cpu;
    char *given_up; /* why; from then on no verdict means anything */
};

/* Each says whether the value passes. */
bool walk_apply(struct walk *walk, json_t *schema, json_t *value);
bool walk_apply_remembered(struct walk *walk, json_t *schema, json_t *value);
bool walk_descend(struct walk *walk, struct trail step, json_t *schema, json_t *part);
/* Its faults go to this report and not to the walk's. */
bool walk_apart(struct walk *walk, struct report report, json_t *schema, json_t *value);

/* Whether a further fault would be kept. */
bool walk_listens(const struct walk *walk);
/* For a loop over parts: whether to go on, given its verdict so far. */
bool walk_continues(struct walk *walk, bool is_valid);

/* Adds "PATH: TEXT", and what came unless that is NULL. Returns false. */
bool walk_fault(struct walk *walk, const json_t *came, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The same, where the text is `wanted` and then a part of the schema. */
bool walk_expected(struct walk *walk, const json_t *came, const char *wanted, const json_t *shown);

bool walk_search(struct walk *walk, const char *pattern, const char *text, size_t size);
#endif
