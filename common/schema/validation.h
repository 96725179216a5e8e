/* validation.h - one validation: where it is in the value, what it has found, and what it has
 * spent. */
#ifndef COMMON_SCHEMA_VALIDATION_H
#define COMMON_SCHEMA_VALIDATION_H
#include <stdbool.h>
#include <time.h>

#include "common/schema/compiled.h"

/* How much of a value, and of a part of the schema, an error quotes. */
#define SHOWN_VALUE_BYTES_MAX 60
#define SHOWN_SCHEMA_BYTES_MAX 300

/* Where a part is within the whole value, as a list from the part outwards. NULL is the whole
 * value. */
struct value_path {
    const struct value_path *outer;
    const char *key; /* NULL for an item */
    size_t index;
};

struct report {
    GPtrArray *faults; /* text */
    size_t faults_max; /* 0 when only the verdict is wanted */
    int nesting;       /* how many explanations of alternatives this is inside */
};

struct validation {
    const struct schema *schema;
    const struct value_path *value_path;
    struct report report;
    int depth;
    /* Cached results. Without them, references under alternatives take exponential time. */
    GHashTable *verdicts;
    /* Properties' names as JSON values. They are kept alive, because the cache is keyed by
     * address. */
    json_t *names;
    int64_t started_ms;
    clock_t started_cpu;
    /* Why validation was abandoned, or NULL. Once it is set, no result means anything. */
    char *given_up;
};

/* Each says whether the value passes. */
bool validation_apply(struct validation *validation, json_t *schema, json_t *value);
bool validation_apply_cached(struct validation *validation, json_t *schema, json_t *value);
bool validation_descend(struct validation *validation, struct value_path segment, json_t *schema,
                        json_t *part);
/* Sends the faults to `report` instead of the validation's own. */
bool validation_apply_separately(struct validation *validation, struct report report,
                                 json_t *schema, json_t *value);

/* Whether a further fault would be kept. */
bool validation_wants_faults(const struct validation *validation);
/* For a loop over parts: whether to go on, given its verdict so far. */
bool validation_continues(struct validation *validation, bool is_valid);

/* Adds the fault "PATH: TEXT", followed by the actual value unless that is NULL. Returns false. */
bool validation_fault(struct validation *validation, const json_t *actual, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* The same, where the text is `wanted` and then a part of the schema. */
bool validation_expected(struct validation *validation, const json_t *actual, const char *wanted,
                         const json_t *shown);

bool validation_search(struct validation *validation, const char *pattern, const char *text,
                       size_t size);
#endif
