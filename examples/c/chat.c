/* Sends each line of its input to the agent of a pipeline file, for at most 50 cents in all.
 *
 *   cc chat.c -o chat $(pkg-config --cflags --libs troupe)
 *   ./chat ../commit-message.yaml */
#include <stdio.h>
#include <troupe.h>

static int converse(struct troupe_conversation *conversation, struct troupe_error *err)
{
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        struct troupe_result *result = troupe_conversation_run_event_loop(conversation, line, err);
        if (!result)
            return -1;
        size_t count;
        const struct troupe_turn *turns = troupe_result_turns(result, &count);
        for (size_t i = 0; i < count; i++)
            puts(turns[i].text);
        troupe_result_destroy(result);
    }
    return troupe_conversation_close(conversation, err);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: chat FILE\n", stderr);
        return 2;
    }
    struct troupe_error err;
    struct troupe_options options = {.max_usd = 0.50};
    struct troupe_pipeline *pipeline = troupe_pipeline_load(argv[1], &err);
    struct troupe_conversation *conversation =
        pipeline ? troupe_conversation_start(pipeline, NULL, &options, &err) : NULL;
    int status = conversation ? converse(conversation, &err) : -1;
    troupe_conversation_destroy(conversation);
    troupe_pipeline_destroy(pipeline);
    if (status == 0)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return err.code == TROUPE_ERROR_BUDGET_EXCEEDED ? 3 : 1;
}
