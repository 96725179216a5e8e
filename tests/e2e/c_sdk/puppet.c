/* puppet.c - an agent that does what its model says. A reply is "done ANSWER"; "again", for another
 * call within the step; "hold", to block and then call again; "fail REASON"; "tools", to call again
 * with the transcript and tools; or a tool's name and its arguments. It notes its acts in "acts".
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>
#include <unistd.h>

static struct troupe_service *service;

static void note(const char *what, const char *detail)
{
    FILE *file = fopen("acts", "a");
    fprintf(file, "%s %s\n", what, detail);
    fclose(file);
}

/* With no step, it makes no call into the library while it blocks. */
static bool await_go(const struct troupe_step *step)
{
    while (access("go", F_OK) < 0) {
        if (step && troupe_step_is_halted(step))
            return false;
        usleep(10000);
    }
    return true;
}

static void obey(struct troupe_step *step, const char *order)
{
    char word[64] = "";
    int length = 0;
    sscanf(order, "%63s %n", word, &length);
    if (strcmp(word, "done") == 0)
        troupe_step_complete(step, order + length);
    else if (strcmp(word, "fail") == 0)
        troupe_step_fail(step, order + length);
    else if (strcmp(word, "blurt") == 0) /* a key, as a tool's name */
        troupe_step_act(step, getenv("LAB_KEY"), NULL);
    else
        troupe_step_act(step, word, order[length] ? order + length : NULL);
}

static void decide(void *context, struct troupe_step *step)
{
    (void)context;
    static const struct troupe_tool tool = {"say", NULL, "{\"type\": \"object\"}"};
    size_t count;
    const struct troupe_message *messages = troupe_step_messages(step, &count);
    struct troupe_prompt prompt = {.instructions = troupe_step_instructions(step),
                                   .text = messages[count - 1].text};
    for (;;) {
        struct troupe_error err;
        const struct troupe_reply *reply = troupe_step_call_model(step, &prompt, &err);
        if (!reply) {
            note(err.code == TROUPE_ERROR_HALTED ? "halted" : "error", err.message);
            troupe_step_fail(step, err.message);
            return;
        }
        if (reply->call_count) {
            troupe_step_act(step, reply->calls[0].tool, reply->calls[0].arguments);
            return;
        }
        if (strcmp(reply->text, "tools") == 0) {
            prompt = (struct troupe_prompt){.tools = &tool, .tool_count = 1};
        } else if (strcmp(reply->text, "hold") == 0) {
            note("hold", "");
            await_go(NULL);
            troupe_step_stream(step, "let go");
        } else if (strcmp(reply->text, "again") != 0) {
            obey(step, reply->text);
            return;
        }
    }
}

static void execute(void *context, struct troupe_step *step, const struct troupe_action *action)
{
    (void)context;
    note(action->tool, action->arguments);
    if (strcmp(action->tool, "block") == 0)
        await_go(NULL);
    if (strcmp(action->tool, "poll") == 0 && !await_go(step))
        return;
    if (strcmp(action->tool, "leak") == 0)
        troupe_step_output(step, getenv("LAB_KEY"));
    else if (strcmp(action->tool, "finish") == 0)
        troupe_step_complete(step, action->arguments);
    else
        troupe_step_output(step, "ok");
}

static char *signature(void *context, const struct troupe_action *action)
{
    (void)context;
    char *text = malloc(strlen(action->tool) + strlen(action->arguments) + 1);
    sprintf(text, "%s%s", action->tool, action->arguments);
    return text;
}

static char *category(void *context, const struct troupe_action *action)
{
    (void)context;
    return strcmp(action->tool, "search") == 0 ? strdup("search") : NULL;
}

static void on_signal(int number)
{
    (void)number;
    troupe_service_stop(service); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe here
}

int main(void)
{
    struct troupe_error err;
    service = troupe_service_create(
        "puppet", &(struct troupe_agent){decide, execute, signature, category, NULL}, NULL, &err);
    signal(SIGTERM, on_signal);
    int status = service ? troupe_service_serve(service, &err) : -1;
    troupe_service_destroy(service);
    if (signal(SIGPIPE, SIG_DFL) != SIG_DFL || signal(SIGABRT, SIG_DFL) != SIG_DFL)
        return 3;
    if (status < 0)
        fprintf(stderr, "%s\n", err.message);
    return status < 0 ? 1 : 0;
}
