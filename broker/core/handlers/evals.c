#include "broker/core/handlers/evals.h"

#include "common/base/each.h"
#include "common/base/sha256.h"

/* A batch's name is hashed, since it may have a slash. */
static struct sha256_text key_of(const char *batch)
{
    return sha256_of_text(batch);
}

int on_scores_set(struct core *core, struct request *request, struct error *err)
{
    const struct scores *scores = request->msg->scores_set.scores;
    const char *batch = request->run->submission->batch;
    if (!batch)
        return refuse(request, REFUSAL_INVALID,
                      error_set(err, "run %s is not a row of a batch", request->run->id));
    EACH (each, scores->cases)
        if (each->variants.count != scores->variants.count)
            return refuse(request, REFUSAL_INVALID,
                          error_set(err, "each case needs one score for each variant"));
    struct sha256_text key = key_of(batch);
    /* A fact that is only replaced would still be pruned with the run that first stored it. */
    core_put_fact(core, FACT_SCORES, key.text, NULL, NULL, NULL);
    core_put_fact(core, FACT_SCORES, key.text, request->run, scores_shape(), scores);
    return 0;
}

int on_scores_show(struct core *core, struct request *request, UNUSED struct error *err)
{
    struct sha256_text key = key_of(request->msg->scores_show.batch);
    struct scores *scores = arena_new(request->arena, struct scores, 1);
    bool is_found =
        core_get_fact(core, FACT_SCORES, key.text, scores_shape(), scores, request->arena);
    request->answer = (struct msg){.type = MSG_SCORED, .scored = {is_found ? scores : NULL}};
    return 0;
}
