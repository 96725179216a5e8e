/* tool_cost.c - the CPU time of the built-in tools in a large workspace, with that of the programs
 * that they start, beside ripgrep's on one thread.
 *
 *     tool-cost NEW_FOLDER FILES
 *
 * It fills the folder with a git repository of that many files, and leaves it there. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "actors/tools/builtin/builtin.h"

#define FILES_PER_FOLDER 10
#define FOLDERS_PER_PACKAGE 100
#define LINES_PER_FILE 40
#define SAMPLES 7

static struct tool_context context = {
    .guardian = GUARDIAN, .keep_fd = -1, .deadline_ms = INT64_MAX};

static double cpu_ms(void)
{
    double total = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
        struct rusage usage;
        getrusage(who, &usage);
        total += (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
                 (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
    }
    return total;
}

static char *run_on_host(const char *script)
{
    const char *argv[] = {"/bin/sh", "-ec", script, NULL};
    char *output = NULL;
    int status = 0;
    if (!g_spawn_sync(context.workspace, (char **)argv, NULL, 0, NULL, NULL, &output, NULL, &status,
                      NULL) ||
        status)
        g_error("%s failed", script);
    return output;
}

static void fill_workspace(long files)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int line = 0; line < LINES_PER_FILE; line++)
        g_string_append_printf(text, "int function_%d(int value) { return value + %d; }\n", line,
                               line);
    for (long n = 0; n < files; n++) {
        long folder_number = n / FILES_PER_FOLDER;
        g_autofree char *folder =
            g_strdup_printf("%s/p%ld/d%ld", context.workspace, folder_number / FOLDERS_PER_PACKAGE,
                            folder_number % FOLDERS_PER_PACKAGE);
        g_autofree char *path = g_strdup_printf("%s/f%ld.c", folder, n % FILES_PER_FOLDER);
        if (g_mkdir_with_parents(folder, 0755) < 0 ||
            !g_file_set_contents_full(path, text->str, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL))
            g_error("cannot write %s", path);
    }
    g_free(run_on_host("git init -q; echo '*.o' >.gitignore; echo needle >p0/last; git add .; "
                       "echo KEY=made-up >.env; sleep 2"));
}

/* With no tool, the arguments are a script for the host. */
static double time_call(const char *tool, const char *arguments, const char *expected)
{
    g_autoptr(Arena) arena = arena_create();
    json_auto_t *parsed = json_loads(arguments, 0, NULL);
    double start_ms = cpu_ms();
    const char *result =
        tool ? builtin_find(tool)->run(&context, &(struct sandbox){0}, parsed, arena).text
             : arena_adopt(arena, run_on_host(arguments));
    if (!strstr(result, expected))
        g_error("%s gave: %s", arguments, result);
    return cpu_ms() - start_ms;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_median(const char *label, const char *tool, const char *arguments,
                         const char *expected)
{
    double samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = time_call(tool, arguments, expected);
    qsort(samples, SAMPLES, sizeof *samples, compare);
    printf("| %s | %.1f |\n", label, samples[SAMPLES / 2]);
}

int main(int argc, char **argv)
{
    if (argc != 3 || g_file_test(argv[1], G_FILE_TEST_EXISTS)) {
        fputs("usage: tool-cost NEW_FOLDER FILES\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    g_autofree char *workspace =
        g_canonicalize_filename("workspace", g_canonicalize_filename(argv[1], NULL));
    g_autofree char *tmp = g_canonicalize_filename("../tmp/turn", workspace);
    context.workspace = workspace;
    context.tmp_folder = tmp;
    fill_workspace(MAX(strtol(argv[2], NULL, 10), 1));
    const char *read = "{\"path\":\"p0/last\"}";
    printf("| Call | ms of CPU |\n|---|---|\n| An actor's first call | %.1f |\n",
           time_call("read_file", read, "needle"));
    print_median("`read_file`", "read_file", read, "needle");
    print_median("`write_file`", "write_file", "{\"path\":\"new\",\"content\":\"x\"}", "Wrote");
    print_median("`shell`", "shell", "{\"command\":\"echo ran\"}", "ran\n");
    print_median("`list_files`", "list_files", "{}", "p0/\n");
    print_median("`search_files`", "search_files", "{\"pattern\":\"needle\"}", "p0/last:1:");
    print_median("`rg -j1`", NULL, "rg -j1 -n needle .", "p0/last:1:");
    return 0;
}
