/* judge.h - what a judging pipeline is given, and how its verdict is read. */
#ifndef ACTORS_BATCH_JUDGE_H
#define ACTORS_BATCH_JUDGE_H
#include "actors/batch/row.h"

bool judge_has_input(const struct pipeline *judge, const char *heading);
/* Fails if the judge requires an input that this case will not give it. */
int judge_check_case(const struct pipeline *judge, const struct batch_row *row, struct error *err);

/* The row of the judge's own table: `task`, `output` and the case's columns. Of the expectations
 * it has only those that the judge declares. The caller owns it. */
json_t *judge_row(const struct pipeline *judge, const struct batch_row *row, const char *output);

enum score { SCORE_NONE, SCORE_PASS, SCORE_FAIL };

/* For a judge's run that is done. Unless it is a pass, *why is set, in the arena. */
enum score judge_verdict(const struct result *result, const char **why, struct arena *arena);
#endif
