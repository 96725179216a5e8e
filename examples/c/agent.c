/* An agent with one tool and no model: it answers with its input and the number of words in it.
 *
 *   cc agent.c -o agent $(pkg-config --cflags --libs troupe)
 *   ./agent counter
 *
 * It then takes the turns of any participant like {external: counter, allow: [count_words]}. */
#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

static struct troupe_service *service;

static void decide(void *context, struct troupe_step *step)
{
    (void)context;
    size_t count;
    const struct troupe_message *messages = troupe_step_messages(step, &count);
    const struct troupe_message *last = &messages[count - 1];
    if (!last->tool) {
        troupe_step_act(step, "count_words", NULL);
        return;
    }
    const char *input = troupe_step_input(step);
    size_t size = strlen(input) + strlen(last->text) + sizeof " ()";
    char *answer = malloc(size);
    if (answer && !last->is_error) {
        snprintf(answer, size, "%s (%s)", input, last->text);
        troupe_step_complete(step, answer);
    } else {
        troupe_step_fail(step, answer ? last->text : "out of memory");
    }
    free(answer);
}

static void execute(void *context, struct troupe_step *step, const struct troupe_action *action)
{
    (void)context;
    (void)action;
    size_t words = 0;
    for (const char *at = troupe_step_input(step); *at; at++)
        words += !isspace((unsigned char)at[0]) && (!at[1] || isspace((unsigned char)at[1]));
    char output[32];
    snprintf(output, sizeof output, "words: %zu", words);
    troupe_step_output(step, output);
}

static void on_signal(int number)
{
    (void)number;
    troupe_service_stop(service); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe here
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: agent SERVICE\n", stderr);
        return 2;
    }
    struct troupe_error err;
    struct troupe_agent agent = {.decide = decide, .execute = execute};
    int status = -1;
    if ((service = troupe_service_create(argv[1], &agent, NULL, &err))) {
        signal(SIGINT, on_signal);
        signal(SIGTERM, on_signal);
        status = troupe_service_serve(service, &err);
        signal(SIGINT, SIG_DFL);
        signal(SIGTERM, SIG_DFL);
    }
    if (status < 0)
        fprintf(stderr, "%s\n", err.message);
    troupe_service_destroy(service);
    return status < 0 ? 1 : 0;
}
