/* library_runs.c - runs a pipeline on each line of a file through libtroupe, on several threads,
 * and prints each result.
 *
 *     library-runs PIPELINE TASKS THREADS */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

#define THREADS_MAX 1024

static struct troupe_pipeline *pipeline;
static FILE *tasks;

static void *run_tasks(void *unused)
{
    char *task = NULL;
    for (size_t capacity = 0; getline(&task, &capacity, tasks) > 0;) {
        struct troupe_error error;
        task[strcspn(task, "\n")] = '\0';
        struct troupe_run *run = troupe_run_start(pipeline, task, NULL, &error);
        struct troupe_result *result = run ? troupe_run_wait(run, &error) : NULL;
        if (!result)
            errx(EXIT_FAILURE, "%s", error.message);
        puts(troupe_result_json(result));
        troupe_result_destroy(result);
        troupe_run_destroy(run);
    }
    free(task);
    return unused;
}

int main(int argc, char **argv)
{
    long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (count < 1 || count > THREADS_MAX)
        errx(2, "usage: library-runs PIPELINE TASKS THREADS");
    struct troupe_error error;
    if (!(pipeline = troupe_pipeline_load(argv[1], &error)))
        errx(EXIT_FAILURE, "%s", error.message);
    if (!(tasks = fopen(argv[2], "re")))
        err(EXIT_FAILURE, "%s", argv[2]);
    pthread_t threads[THREADS_MAX];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_tasks, NULL) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    troupe_pipeline_destroy(pipeline);
    fclose(tasks);
    return EXIT_SUCCESS;
}
