#include "actors/client/remedy.h"

#include "common/base/each.h"

static remedy_wording *_Atomic program_wording;

void remedy_set_wording(remedy_wording *wording)
{
    program_wording = wording;
}

const char *remedy_append(const char *error, const struct cause *cause,
                          struct remedy_subject subject, struct arena *arena)
{
    remedy_wording *wording = program_wording;
    const char *remedy = error && cause && wording ? wording(cause, subject, arena) : NULL;
    return remedy ? arena_printf(arena, "%s; %s", error, remedy) : error;
}

static void append_to_result(const struct msg_result *page, struct arena *arena)
{
    struct result *result = (struct result *)page->result;
    struct remedy_subject subject = {result->id, page->is_conversation,
                                     result->status == RUN_PAUSED};
    result->error = remedy_append(result->error, result->cause, subject, arena);
    result->obstacle = remedy_append(result->obstacle, result->obstacle_cause, subject, arena);
    const struct outcome_of_turn *outcomes[] = {page->last, page->prompt};
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
        struct outcome_of_turn *outcome = (struct outcome_of_turn *)outcomes[i];
        if (outcome)
            outcome->error = remedy_append(outcome->error, outcome->cause, subject, arena);
    }
}

void remedy_append_all(struct msg *answer, struct arena *arena)
{
    struct remedy_subject subject = {answer->run};
    if (answer->type == MSG_OK) {
        answer->ok.warning = remedy_append(answer->ok.warning, answer->ok.cause, subject, arena);
    } else if (answer->type == MSG_REFUSED) {
        answer->refused.error =
            remedy_append(answer->refused.error, answer->refused.cause, subject, arena);
    } else if (answer->type == MSG_BROKEN) {
        answer->broken.error =
            remedy_append(answer->broken.error, answer->broken.cause, subject, arena);
    } else if (answer->type == MSG_RESULT) {
        append_to_result(&answer->result, arena);
    } else if (answer->type == MSG_RUNS) {
        EACH (row, answer->runs.runs)
            ((struct run_row *)row)->obstacle = remedy_append(
                row->obstacle, row->obstacle_cause, (struct remedy_subject){row->id}, arena);
    }
}
