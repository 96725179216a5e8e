/* Builds a pipeline, follows its events, and asks you to approve the draft. It needs no model.
 *
 *   cc pipeline.c -o pipeline $(pkg-config --cflags --libs troupe)
 *   ./pipeline "ship it on friday" */
#include <stdio.h>
#include <troupe.h>

static struct troupe_pipeline *build(struct troupe_error *err)
{
    struct troupe_builder *builder = troupe_builder_create("announce");
    troupe_builder_command(builder, "shout", (const char *[]){"tr", "a-z", "A-Z", NULL});
    troupe_builder_command(builder, "frame", (const char *[]){"sed", "s/.*/** & **/", NULL});
    troupe_builder_participants(builder, (const char *[]){"shout", "frame", NULL});
    troupe_builder_approve(builder, "shout");
    struct troupe_pipeline *pipeline = troupe_builder_build(builder, err);
    troupe_builder_destroy(builder);
    return pipeline;
}

static void show(void *stream, const struct troupe_event *event)
{
    fprintf(stream, "[%s] %s\n", event->type, event->agent ? event->agent : "");
}

static struct troupe_result *review(struct troupe_run *run, struct troupe_error *err)
{
    struct troupe_result *result = troupe_run_wait(run, err);
    if (!result || troupe_result_status(result) != TROUPE_WAITING)
        return result;
    size_t count;
    const struct troupe_request *request = troupe_result_pending(result, &count);
    fprintf(stderr, "%s\nPass it on? [y/n] ", request->text);
    struct troupe_response response = {.verdict =
                                           getchar() == 'y' ? TROUPE_APPROVE : TROUPE_REJECT};
    int status = troupe_run_respond(run, request->id, response, err);
    troupe_result_destroy(result);
    return status < 0 ? NULL : troupe_run_wait(run, err);
}

int main(int argc, char **argv)
{
    struct troupe_error err;
    struct troupe_pipeline *pipeline = build(&err);
    struct troupe_run *run =
        pipeline ? troupe_run_start(pipeline, argc > 1 ? argv[1] : NULL, NULL, &err) : NULL;
    struct troupe_result *result =
        run && troupe_run_subscribe(run, show, stderr, &err) == 0 ? review(run, &err) : NULL;
    bool is_done = result && troupe_result_status(result) == TROUPE_DONE;
    if (is_done)
        puts(troupe_result_text(result));
    else
        fprintf(stderr, "%s\n", result ? "it was not passed on" : err.message);
    troupe_result_destroy(result);
    troupe_run_destroy(run);
    troupe_pipeline_destroy(pipeline);
    return is_done ? 0 : 1;
}
