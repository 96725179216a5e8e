/* handles.c - keeps several runs of one pipeline open. Each line of input is one of these, and is
 * answered with a line:
 *
 *     start TASK       prints the run's id; the runs are numbered from 0
 *     hoard ID         opens that run until it is refused, and prints how often and why
 *     wait N           prints its result
 *     detach N, destroy N, setenv NAME=VALUE
 *
 * usage: handles PIPELINE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

#define RUNS_MAX 16
#define HOARD_MAX 2000

static struct troupe_pipeline *pipeline;
static struct troupe_run *runs[RUNS_MAX];
static struct troupe_error err;

static const char *hoard(const char *id)
{
    static struct troupe_run *held[HOARD_MAX];
    static char answer[sizeof err.message + 32];
    size_t count = 0;
    while (count < HOARD_MAX && (held[count] = troupe_run_open(id, &err)))
        count++;
    snprintf(answer, sizeof answer, "%zu %s", count, err.message);
    while (count)
        troupe_run_destroy(held[--count]);
    return answer;
}

/* NULL on failure. */
static const char *call(const char *verb, char *operand)
{
    static size_t count;
    static struct troupe_result *result;
    struct troupe_run **run = &runs[strtoul(operand, NULL, 10) % RUNS_MAX];
    if (strcmp(verb, "start") == 0) {
        run = &runs[count++ % RUNS_MAX];
        *run = troupe_run_start(pipeline, operand, NULL, &err);
        return *run ? troupe_run_id(*run) : NULL;
    }
    if (strcmp(verb, "hoard") == 0)
        return hoard(operand);
    if (strcmp(verb, "wait") == 0) {
        troupe_result_destroy(result);
        result = troupe_run_wait(*run, &err);
        return result ? troupe_result_json(result) : NULL;
    }
    if (strcmp(verb, "detach") == 0)
        return troupe_run_detach(*run, &err) == 0 ? "ok" : NULL;
    if (strcmp(verb, "destroy") == 0) {
        troupe_run_destroy(*run);
        *run = NULL;
        return "ok";
    }
    const char *name = strsep(&operand, "=");
    return operand && setenv(name, operand, 1) == 0 ? "ok" : NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !(pipeline = troupe_pipeline_load(argv[1], &err)))
        return 2;
    for (char verb[16], operand[256]; scanf("%15s %255s", verb, operand) == 2; fflush(stdout)) {
        const char *answer = call(verb, operand);
        puts(answer ? answer : err.message);
    }
    for (size_t i = 0; i < RUNS_MAX; i++)
        troupe_run_destroy(runs[i]);
    troupe_pipeline_destroy(pipeline);
    return EXIT_SUCCESS;
}
