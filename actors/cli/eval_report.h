/* eval_report.h - the scores of an eval, for a person, as JSON or for the dashboard. */
#ifndef ACTORS_CLI_EVAL_REPORT_H
#define ACTORS_CLI_EVAL_REPORT_H
#include "actors/cli/describe.h"

/* How one case went in one variant, over all of its repeats. */
struct case_score {
    size_t passed, total;
    const char *why; /* for the first repeat that did not pass, or NULL */
    const char *run; /* of that repeat, or else of the first; NULL if it was not started */
};

struct variant_score {
    const char *name, *file, *model; /* the model is NULL unless --model gave it */
    size_t passed, total;
    size_t errors;   /* of the total: runs that failed, and so gave no answer */
    size_t unscored; /* not in the total */
    struct spending spending, judging;
    int64_t duration_ms;
    struct case_score *cases;
};

struct eval_case {
    const char *id; /* as JSON */
    const char *label, *task;
};

struct eval_report {
    struct variant_score *variants;
    size_t variant_count;
    struct eval_case *cases;
    size_t case_count, repeats;
    bool has_judge;
};

void eval_report_print(const struct eval_report *report);
void eval_report_print_json(const struct eval_report *report);
/* What the dashboard shows. It is in the arena, and borrows from the report. */
struct scores eval_report_scores(const struct eval_report *report, struct arena *arena);
#endif
