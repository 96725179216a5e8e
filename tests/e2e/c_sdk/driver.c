/* driver.c - makes the calls that its input names, one a line with tabs between the words, and
 * prints a line for each: "ok", "error CODE MESSAGE", or "result JSON". Events come before that. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

#define WORDS_MAX 16
#define IS(name) (strcmp(word[0], name) == 0)

static struct troupe_builder *builder;
static struct troupe_pipeline *pipeline;
static struct troupe_run *run;
static struct troupe_conversation *conversation;
static struct troupe_result *result;
static struct troupe_error err;

static double number(const char *word)
{
    return word ? strtod(word, NULL) : 0;
}

static void print_event(void *label, const struct troupe_event *event)
{
    printf("%s %s\n", (char *)label, event->json);
}

static void *interrupt(void *unused)
{
    troupe_conversation_interrupt(conversation, NULL);
    return unused;
}

static void interrupt_the_call(void *context, const struct troupe_event *event)
{
    pthread_t thread;
    if (strcmp(event->type, "call_reserved") == 0 &&
        pthread_create(&thread, NULL, interrupt, context) == 0)
        pthread_join(thread, NULL);
}

static bool build(const char *const *word)
{
    if (IS("builder")) {
        troupe_builder_destroy(builder);
        builder = troupe_builder_create(word[1]);
    } else if (IS("set"))
        troupe_builder_set(builder, word[1], word[2]);
    else if (IS("model"))
        troupe_builder_model(builder, word[1]);
    else if (IS("ceiling"))
        troupe_builder_budget(builder, number(word[1]), -1, word[2]);
    else if (IS("agent"))
        troupe_builder_agent(builder, word[1], word[2]);
    else if (IS("command"))
        troupe_builder_command(builder, word[1], word + 2);
    else if (IS("external"))
        troupe_builder_external(builder, word[1], word[2]);
    else if (IS("sub_pipeline"))
        troupe_builder_sub_pipeline(builder, word[1], word[2]);
    else if (IS("option"))
        troupe_builder_option(builder, word[1], word[2], word[3]);
    else if (IS("add"))
        troupe_builder_participants(builder, word + 1);
    else if (IS("parallel"))
        troupe_builder_begin_parallel(builder);
    else if (IS("branch"))
        troupe_builder_begin_branch(builder);
    else if (IS("repeat"))
        troupe_builder_begin_repeat(builder, word[1], word[2], word[3], (int)number(word[4]),
                                    word[5]);
    else if (IS("route"))
        troupe_builder_begin_route(builder, word[1], word[2]);
    else if (IS("case"))
        troupe_builder_begin_case(builder, word[1]);
    else if (IS("isolated"))
        troupe_builder_begin_isolated(builder, word[1]);
    else if (IS("apply"))
        troupe_builder_apply(builder, word[1]);
    else if (IS("apply_chosen"))
        troupe_builder_apply_chosen(builder, word[1], word[2]);
    else if (IS("for_each"))
        troupe_builder_begin_for_each(builder, word[1], word[2], (int)number(word[3]));
    else if (IS("end"))
        troupe_builder_end(builder);
    else if (IS("output_from"))
        troupe_builder_output_from(builder, word[1]);
    else if (IS("intermediate_output_from"))
        troupe_builder_intermediate_output_from(builder, word[1]);
    else if (IS("approve"))
        troupe_builder_approve(builder, word[1]);
    else
        return false;
    return true;
}

static int replace_run(struct troupe_run *next)
{
    troupe_run_destroy(run);
    return (run = next) ? 0 : -1;
}

static int replace_conversation(struct troupe_conversation *next)
{
    troupe_conversation_destroy(conversation);
    return (conversation = next) ? 0 : -1;
}

static int keep(struct troupe_result *next)
{
    troupe_result_destroy(result);
    return (result = next) ? 1 : -1;
}

static int respond(const char *const *word)
{
    struct troupe_response response = {(enum troupe_verdict)number(word[2]), word[3], word[4]};
    return conversation ? troupe_conversation_respond(conversation, word[1], response, &err)
                        : troupe_run_respond(run, word[1], response, &err);
}

/* What the accessors make of the latest result. */
static int describe(void)
{
    size_t outputs, messages, turns, pending;
    const struct troupe_output *output = troupe_result_outputs(result, &outputs);
    const struct troupe_message *message = troupe_result_messages(result, &messages);
    const struct troupe_turn *last = troupe_result_last(result);
    troupe_result_turns(result, &turns);
    troupe_result_pending(result, &pending);
    printf("value [%d, \"%s\", \"%s\", \"%s\", %zu, %zu, %.9f]\n", troupe_result_status(result),
           outputs && output->is_intermediate ? output->agent : "", messages ? message->role : "",
           last ? last->finish : "", turns, pending, troupe_result_cost_usd(result));
    return 0;
}

/* With no amount, they set no ceiling. */
static const struct troupe_options *options_with(const char *max_usd)
{
    static struct troupe_options options;
    options = (struct troupe_options)TROUPE_OPTIONS_INIT;
    if (max_usd)
        options.max_usd = number(max_usd);
    return &options;
}

static int converse(const char *const *word)
{
    if (IS("converse"))
        return replace_conversation(
            troupe_conversation_start(pipeline, word[1], options_with(word[2]), &err));
    if (IS("rejoin"))
        return replace_conversation(troupe_conversation_open(word[1], &err));
    if (IS("turn"))
        return keep(troupe_conversation_turn(conversation, word[1], word[2] ? print_event : NULL,
                                             "event", &err));
    if (IS("interrupted_turn"))
        return keep(
            troupe_conversation_turn(conversation, word[1], interrupt_the_call, NULL, &err));
    if (IS("run_loop"))
        return keep(troupe_conversation_run_loop(conversation, word[1], &err));
    if (IS("run_event_loop"))
        return keep(troupe_conversation_run_event_loop(conversation, word[1], &err));
    if (IS("history"))
        return keep(troupe_conversation_history(conversation, &err));
    if (IS("set_budget"))
        return troupe_conversation_set_budget(conversation, number(word[1]), &err);
    if (IS("clear"))
        return troupe_conversation_clear(conversation, &err);
    if (IS("close"))
        return troupe_conversation_close(conversation, &err);
    double max_usd;
    if (!IS("budget"))
        abort();
    if (troupe_conversation_budget(conversation, &max_usd, &err) < 0)
        return -1;
    printf("value %g\n", max_usd);
    return 0;
}

/* 1 if there is a new result. */
static int call(const char *const *word)
{
    if (IS("build") || IS("load")) {
        troupe_pipeline_destroy(pipeline);
        pipeline =
            IS("load") ? troupe_pipeline_load(word[1], &err) : troupe_builder_build(builder, &err);
        return pipeline ? 0 : -1;
    }
    if (IS("inputs")) {
        struct troupe_pipeline *given = troupe_pipeline_with_inputs(pipeline, word[1], &err);
        if (!given)
            return -1;
        troupe_pipeline_destroy(pipeline);
        pipeline = given;
        return 0;
    }
    if (IS("start"))
        return replace_run(troupe_run_start(pipeline, word[1], options_with(word[2]), &err));
    if (IS("open"))
        return replace_run(troupe_run_open(word[1], &err));
    if (IS("fork"))
        return replace_run(troupe_run_fork(run, word[1], word[2] ? pipeline : NULL, NULL, &err));
    if (IS("subscribe"))
        return conversation
                   ? troupe_conversation_subscribe(conversation, print_event, "event", &err)
                   : troupe_run_subscribe(run, print_event, "event", &err);
    if (IS("wait"))
        return keep(conversation ? troupe_conversation_wait(conversation, &err)
                                 : troupe_run_wait(run, &err));
    if (IS("resume"))
        return troupe_run_resume(run, options_with(word[1]), false, &err);
    if (IS("cancel"))
        return troupe_run_cancel(run, &err);
    if (IS("detach"))
        return troupe_run_detach(run, &err);
    if (IS("respond"))
        return respond(word);
    if (IS("describe"))
        return describe();
    return build(word) ? 0 : converse(word);
}

int main(void)
{
    for (char line[4096]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        const char *word[WORDS_MAX + 1] = {strtok(line, "\t\n")};
        if (!word[0])
            continue;
        for (int i = 1; i < WORDS_MAX; i++)
            word[i] = strtok(NULL, "\t\n");
        int status = call(word);
        if (status < 0)
            printf("error %d %s\n", err.code, err.message);
        else if (status)
            printf("result %s\n", troupe_result_json(result));
        else
            puts("ok");
    }
    troupe_result_destroy(result);
    troupe_conversation_destroy(conversation);
    troupe_run_destroy(run);
    troupe_pipeline_destroy(pipeline);
    troupe_builder_destroy(builder);
    return 0;
}
