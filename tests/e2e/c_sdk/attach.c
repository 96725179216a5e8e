/* Attaches a.png to a run of p.json, and to the first of two prompts. Prints why cut.png is
 * refused.
 */
#include <stdio.h>
#include <troupe.h>

static bool is_done(struct troupe_result *result)
{
    bool replied = result && troupe_result_text(result);
    troupe_result_destroy(result);
    return replied;
}

int main(void)
{
    struct troupe_error err = {0};
    struct troupe_pipeline *pipeline = troupe_pipeline_load("p.json", &err);
    struct troupe_run *run =
        troupe_run_start_with_files(pipeline, "Look", (const char *[]){"a.png", NULL}, NULL, &err);
    struct troupe_conversation *chat = troupe_conversation_start(pipeline, NULL, NULL, &err);
    bool passed = run && chat && is_done(troupe_run_wait(run, &err)) &&
                  troupe_conversation_attach(chat, "a.png", &err) == 0 &&
                  troupe_conversation_attach(chat, "cut.png", &err) < 0 && puts(err.message) >= 0 &&
                  is_done(troupe_conversation_turn(chat, "One", NULL, NULL, &err)) &&
                  is_done(troupe_conversation_turn(chat, "Two", NULL, NULL, &err));
    if (!passed)
        puts(err.message);
    troupe_conversation_destroy(chat);
    troupe_run_destroy(run);
    troupe_pipeline_destroy(pipeline);
    return !passed;
}
