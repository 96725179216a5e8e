/* A program with signal handlers, a scheduling policy and a random seed of its own. It runs a
 * pipeline, and says which of them the library has changed.
 *
 * usage: host POLICY */
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <troupe.h>

static void on_signal(int signal_number)
{
    (void)signal_number;
}

static struct sigaction actions[NSIG];
static sigset_t blocked;
static int policy;
static int changes;

static void compare(const char *what, int number, bool is_same)
{
    if (!is_same)
        printf("changed: %s %d\n", what, number);
    changes += !is_same;
}

static void compare_all(void)
{
    sigset_t now_blocked;
    sigprocmask(SIG_BLOCK, NULL, &now_blocked);
    for (int number = 1; number < SIGRTMIN - 2; number++) {
        struct sigaction now;
        sigaction(number, NULL, &now);
        compare("the handler of signal", number, now.sa_handler == actions[number].sa_handler);
        compare("the blocking of signal", number,
                sigismember(&now_blocked, number) == sigismember(&blocked, number));
    }
    compare("the scheduling policy", policy, sched_getscheduler(0) == policy);
}

/* The library may draw numbers, but they must still come from this program's seed. */
static bool continues_from_seed(void)
{
    long next = random();
    srandom(1234);
    for (int draws = 0; draws < 10000; draws++)
        if (random() == next)
            return true;
    return false;
}

int main(int argc, char **argv)
{
    policy = argc == 2 ? (int)strtol(argv[1], NULL, 10) : SCHED_OTHER;
    sched_setscheduler(0, policy, &(struct sched_param){0});
    srandom(1234);
    /* SIGTERM keeps its default action, which must not be replaced either. */
    signal(SIGINT, on_signal);
    signal(SIGABRT, on_signal);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &actions[number]);

    struct troupe_error err;
    struct troupe_builder *builder = troupe_builder_create("p");
    troupe_builder_command(builder, "a", (const char *[]){"cat", NULL});
    struct troupe_pipeline *pipeline = troupe_builder_build(builder, &err);
    struct troupe_run *run = pipeline ? troupe_run_start(pipeline, "x", NULL, &err) : NULL;
    struct troupe_result *result = run ? troupe_run_wait(run, &err) : NULL;
    if (!result) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    compare_all();
    troupe_result_destroy(result);
    troupe_run_destroy(run);
    troupe_pipeline_destroy(pipeline);
    troupe_builder_destroy(builder);
    compare_all();
    compare("the random seed", 1234, continues_from_seed());
    if (!changes)
        puts("unchanged");
    return changes ? EXIT_FAILURE : EXIT_SUCCESS;
}
