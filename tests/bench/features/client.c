/* client.c - does the job on standard input with the C library. interfaces.py describes jobs.
 * It ends at its first failure. */
#include <err.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

#define ATTACHMENTS_MAX 100

static struct troupe_error failure;
static json_t *job;

static void *need(void *handle)
{
    if (!handle)
        errx(1, "%s", failure.message);
    return handle;
}

static const char *text_of(const char *key)
{
    return json_string_value(json_object_get(job, key));
}

static struct troupe_pipeline *load_pipeline(void)
{
    struct troupe_pipeline *loaded = need(troupe_pipeline_load(text_of("pipeline"), &failure));
    char *inputs = json_dumps(json_object_get(job, "inputs"), 0);
    if (!inputs)
        return loaded;
    struct troupe_pipeline *filled = need(troupe_pipeline_with_inputs(loaded, inputs, &failure));
    troupe_pipeline_destroy(loaded);
    free(inputs);
    return filled;
}

/* Approves every request, and prints the output. */
static void finish(struct troupe_run *run)
{
    struct troupe_result *result;
    while (troupe_result_status(result = need(troupe_run_wait(run, &failure))) == TROUPE_WAITING) {
        size_t count;
        const struct troupe_response approval = {.verdict = TROUPE_APPROVE};
        if (troupe_run_respond(run, troupe_result_pending(result, &count)->id, approval, &failure))
            errx(1, "%s", failure.message);
        troupe_result_destroy(result);
    }
    if (troupe_result_status(result) != TROUPE_DONE)
        errx(1, "%s", troupe_result_json(result));
    puts(troupe_result_text(result));
    troupe_result_destroy(result);
    troupe_run_destroy(run);
}

static void start(void)
{
    const char *paths[ATTACHMENTS_MAX + 1] = {0};
    for (size_t i = 0; i < ATTACHMENTS_MAX; i++)
        paths[i] = json_string_value(json_array_get(json_object_get(job, "attach"), i));
    struct troupe_pipeline *pipeline = load_pipeline();
    finish(need(troupe_run_start_with_files(pipeline, text_of("task"), paths, NULL, &failure)));
    troupe_pipeline_destroy(pipeline);
}

static void converse(void)
{
    struct troupe_pipeline *pipeline = load_pipeline();
    struct troupe_conversation *chat =
        need(troupe_conversation_start(pipeline, NULL, NULL, &failure));
    const json_t *prompts = json_object_get(job, "prompts");
    for (size_t i = 0; i < json_array_size(prompts); i++) {
        const char *prompt = json_string_value(json_array_get(prompts, i));
        struct troupe_result *result =
            need(troupe_conversation_turn(chat, prompt, NULL, NULL, &failure));
        puts(troupe_result_text(result));
        troupe_result_destroy(result);
    }
    troupe_conversation_destroy(chat);
    troupe_pipeline_destroy(pipeline);
}

int main(void)
{
    job = json_loadf(stdin, 0, NULL);
    const char *action = text_of("do");
    if (!action)
        errx(2, "standard input must be a job");
    if (strcmp(action, "run") == 0) {
        start();
    } else if (strcmp(action, "converse") == 0) {
        converse();
    } else if (strcmp(action, "show") == 0) {
        finish(need(troupe_run_open(text_of("run"), &failure)));
    } else if (strcmp(action, "fork") == 0) {
        struct troupe_run *source = need(troupe_run_open(text_of("run"), &failure));
        finish(need(troupe_run_fork(source, text_of("from"), NULL, NULL, &failure)));
        troupe_run_destroy(source);
    } else {
        errx(2, "there is no such job: %s", action);
    }
}
