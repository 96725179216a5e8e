/* child_test.c - real commands under the real guardian. This process is a subreaper, so whatever
 * escapes becomes its child, and every test ends by checking that it has none. */
#include "actors/runtime/child/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/limits.h"
#include "tests/unit/unit.h"

#define PATIENCE_MS 10000
/* Leaves a process in another session that holds the pipes, and goes on once it is there. */
#define HIDE "exec 9>&1; echo $(setsid sh -c 'echo hidden; exec sleep 60 >&9' &) >&2; "

#define COMMAND(...)                                                                               \
    (&(struct child_spec){                                                                         \
        .guardian = GUARDIAN,                                                                      \
        .argv = {(const char *[]){__VA_ARGS__}, G_N_ELEMENTS(((const char *[]){__VA_ARGS__}))},    \
        .keep_fd = -1})
#define SHELL(script) COMMAND("sh", "-c", (script))

static const struct bytes no_input;
static struct arena *arena;
static int fds_at_start;

struct outcome {
    const char *end, *output, *errors;
    size_t output_total;
};

static struct child_limits limits_of(int wait_ms)
{
    return (struct child_limits){clock_monotonic_ms() + wait_ms, 4 * KIB, 4 * KIB};
}

static struct outcome run_with(const struct child_spec *spec, struct bytes input,
                               struct child_limits limits, const struct wait_hook *wait_hook)
{
    struct child_result result = child_run(spec, input, &limits, wait_hook);
    struct outcome outcome = {
        child_result_describe(&result, arena),
        arena_adopt(arena, capture_text(result.output, NULL)),
        arena_adopt(arena, capture_text(result.errors, NULL)),
        capture_total(result.output),
    };
    child_result_clear(&result);
    return outcome;
}

static struct outcome run(const struct child_spec *spec)
{
    return run_with(spec, no_input, limits_of(PATIENCE_MS), NULL);
}

static struct child *start(const struct child_spec *spec)
{
    struct error err;
    struct child *child = child_start(spec, false, &err);
    assert_non_null(child);
    return child;
}

static const char *stop(struct child *child, int grace_ms)
{
    struct child_result result = {0};
    child_stop(&child, grace_ms, &result);
    return child_result_describe(&result, arena);
}

static bool is_readable(int fd, int wait_ms)
{
    return poll(&(struct pollfd){fd, POLLIN}, 1, wait_ms) == 1;
}

static const char *read_some(int fd)
{
    char *text = arena_new(arena, char, 256);
    assert_true(is_readable(fd, PATIENCE_MS));
    assert_true(read(fd, text, 255) >= 0);
    return text;
}

static void assert_no_descendants(void)
{
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void await_no_descendants(void)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;)
        if (reaped == 0 && sigtimedwait(&deaths, NULL, &(struct timespec){PATIENCE_MS / 1000}) < 0)
            fail_msg("a descendant is still running");
}

static int count_fds(void)
{
    g_autoptr(GDir) fds = g_dir_open("/proc/self/fd", 0, NULL);
    int count = 0;
    while (g_dir_read_name(fds))
        count++;
    return count;
}

static int nothing_is_left(UNUSED void **state)
{
    assert_no_descendants();
    assert_int_equal(count_fds(), fds_at_start);
    return 0;
}

static void each_end_is_described(UNUSED void **state)
{
    assert_string_equal(run(SHELL("exit 3")).end, "exited with status 3");
    assert_string_equal(run(SHELL("exit 127")).end, "exited with status 127");
    assert_string_equal(run(SHELL("kill -USR1 $$")).end, "was killed by SIGUSR1");
    assert_string_equal(run(SHELL("kill -40 $$")).end, "was killed by signal 40");
    assert_string_equal(run(COMMAND("absent")).end, "could not start: absent: not found on PATH");
    assert_string_equal(run(COMMAND("/")).end, "could not start: /: Permission denied");

    struct child_spec *spec = COMMAND("true");
    spec->directory = "/absent";
    assert_string_equal(run(spec).end,
                        "could not start: directory /absent: No such file or directory");
    spec->guardian = "/lost";
    assert_string_equal(run(spec).end, "could not start: /lost: No such file or directory");
    spec->argv.count = 0;
    assert_string_equal(run(spec).end, "could not start: the command is empty");
}

static void a_script_is_found_from_its_directory(UNUSED void **state)
{
    struct child_spec *spec = COMMAND("./script");
    spec->directory = arena_adopt(arena, g_dir_make_tmp(NULL, NULL));
    const char *path = arena_printf(arena, "%s/script", spec->directory);
    assert_true(g_file_set_contents_full(path, "#!/bin/sh\nls\n", -1, 0, 0700, NULL));
    assert_string_equal(run(spec).output, "script\n");
    assert_true(g_file_set_contents_full(path, "#!/bin/sh\r\nls\r\n", -1, 0, 0700, NULL));
    assert_contains(run(spec).end, "could not start: ./script: its interpreter is missing");
    g_remove(path);
    g_remove(spec->directory);
}

static void errors_are_apart_or_merged(UNUSED void **state)
{
    const struct child_spec *spec = SHELL("echo a; echo b >&2; cat");
    struct child_limits limits = limits_of(PATIENCE_MS);
    struct outcome apart = run_with(spec, (struct bytes){"c\0", 2}, limits, NULL);
    assert_string_equal(apart.output, "a\nc\uFFFD");
    assert_string_equal(apart.errors, "b\n");
    limits.merge_errors = true;
    struct outcome merged = run_with(spec, no_input, limits, NULL);
    assert_string_equal(merged.output, "a\nb\n");
    assert_string_equal(merged.errors, "");
}

static void a_large_input_never_blocks(UNUSED void **state)
{
    struct bytes input = {arena_new(arena, char, 4 * MIB), 4 * MIB};
    struct outcome echoed = run_with(SHELL("tee /dev/stderr"), input, limits_of(PATIENCE_MS), NULL);
    assert_int_equal(echoed.output_total, input.size);
    struct outcome unread = run_with(COMMAND("true"), input, limits_of(PATIENCE_MS), NULL);
    assert_string_equal(unread.end, "exited with status 0");
    assert_string_equal(run_with(COMMAND("sleep", "60"), input, limits_of(50), NULL).end,
                        "timed out");
}

static void a_flood_takes_no_memory(UNUSED void **state)
{
    struct rusage before;
    struct rusage after;
    getrusage(RUSAGE_SELF, &before);
    struct outcome flood = run(SHELL("printf A; yes | head -c 50000000; printf Z"));
    getrusage(RUSAGE_SELF, &after);
    assert_int_equal(flood.output_total, 50000002);
    assert_true(g_str_has_prefix(flood.output, "Ay\n") && g_str_has_suffix(flood.output, "y\nZ"));
    assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 4096);
    assert_string_equal(run_with(COMMAND("yes"), no_input, limits_of(50), NULL).end, "timed out");
}

static void only_named_variables_are_passed_on(UNUSED void **state)
{
    g_setenv("LC_PAPER", "C", TRUE);
    g_setenv("WANTED", "yes", TRUE);
    g_setenv("WANTED_KEY", "made-up", TRUE);
    struct child_spec *spec = COMMAND("env");
    spec->env = (struct texts){(const char *[]){"WANTED", "ABSENT"}, 2};
    const char *output = run(spec).output;
    assert_contains(output, "LC_PAPER=C\n");
    assert_contains(output, "WANTED=yes\n");
    assert_contains(output, "PATH=");
    assert_true(g_regex_match_simple("\\A((PATH|HOME|LANG|LANGUAGE|TZ|LC_\\w+|WANTED)=.*\n)+\\z",
                                     output, 0, 0));
    assert_null(strstr(run(SHELL("cat /proc/$PPID/environ")).output, "made-up"));
}

static void signals_and_descriptors_are_not_inherited(UNUSED void **state)
{
    const char *status = run(COMMAND("grep", "^Sig", "/proc/self/status")).output;
    assert_contains(status, "SigBlk:\t0000000000000000");
    /* posix_spawn leaves the C library's own two signals, 32 and 33, ignored. */
    assert_true(g_regex_match_simple("SigIgn:\t0{7}[01][08]0{7}", status, 0, 0));

    struct child_spec *spec = SHELL("ls /proc/$$/fd; true");
    int careless_fd = open("/dev/null", O_RDONLY);
    assert_string_equal(run(spec).output, "0\n1\n2\n");
    spec->keep_fd = careless_fd;
    assert_string_equal(run(spec).output, "0\n1\n2\n");
    close(careless_fd);
}

static void running_out_of_descriptors_is_reported(UNUSED void **state)
{
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    const char *end = "";
    for (rlim_t limit = (rlim_t)fds_at_start; !g_str_has_prefix(end, "exited"); limit++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, usual.rlim_max});
        end = run(COMMAND("true")).end;
        setrlimit(RLIMIT_NOFILE, &usual);
        assert_true(g_regex_match_simple("^could not start: pipes|status 0$", end, 0, 0));
    }
}

static void descendants_end_with_the_command(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {HIDE "sleep 60 & exit 0", "exited with status 0"},
        {HIDE "for i in $(seq 50); do setsid sh -c 'sleep 60 & sleep 60' & done",
         "exited with status 0"},
        {HIDE "kill -KILL 0", "was killed by SIGKILL"},
        {HIDE "kill -TERM $PPID; exit 5", "exited with status 5"},
        {HIDE "kill -KILL $PPID; sleep 60", "was killed by SIGKILL"},
        {HIDE "kill -STOP $PPID; exit 7", "exited with status 7"},
        {HIDE "kill -STOP $(cut -d' ' -f4 /proc/$PPID/stat); exit 6", "exited with status 6"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct outcome outcome = run(SHELL(cases[i][0]));
        assert_string_equal(outcome.end, cases[i][1]);
        assert_contains(outcome.errors, "hidden");
        assert_no_descendants();
    }
}

static void the_inner_guardian_carries_on_alone(UNUSED void **state)
{
    struct outcome outcome = run(SHELL(HIDE "kill -KILL $(cut -d' ' -f4 /proc/$PPID/stat)"));
    assert_string_equal(outcome.end, "exited with status 0");
    await_no_descendants();
}

static bool poll_until_readable(void *fd, UNUSED int *wait_ms)
{
    return !is_readable(*(int *)fd, 0);
}

static void a_wait_hook_can_end_the_command(UNUSED void **state)
{
    int bell[2];
    assert_int_equal(pipe(bell), 0);
    const char *script = arena_printf(
        arena, HIDE "trap 'echo bye; exit' TERM; sh -c 'echo >/proc/%d/fd/%d; exec sleep 60'",
        getpid(), bell[1]);
    struct wait_hook wait_hook = {bell[0], poll_until_readable, &bell[0]};
    struct outcome outcome = run_with(SHELL(script), no_input, limits_of(PATIENCE_MS), &wait_hook);
    assert_string_equal(outcome.end, "was interrupted");
    assert_string_equal(outcome.output, "bye\n");
    /* The bell still rings, so there is no attempt to start this one. */
    outcome = run_with(COMMAND("absent"), no_input, limits_of(PATIENCE_MS), &wait_hook);
    assert_string_equal(outcome.end, "was interrupted");
    close(bell[0]);
    close(bell[1]);
}

static void a_long_lived_child_talks_and_stops_by_degrees(UNUSED void **state)
{
    struct child *child = start(COMMAND("cat"));
    assert_int_equal(write(child_fds(child)->input, "ping", 4), 4);
    assert_string_equal(read_some(child_fds(child)->output), "ping");
    assert_false(is_readable(child_fds(child)->end, 0));
    assert_string_equal(stop(child, PATIENCE_MS), "exited with status 0");

    assert_string_equal(stop(start(COMMAND("sleep", "60")), 0), "was killed by SIGTERM");

    child = start(SHELL("trap '' TERM; echo deaf; sleep 60"));
    assert_string_equal(read_some(child_fds(child)->output), "deaf\n");
    assert_string_equal(stop(child, 0), "was killed by SIGKILL");

    child = start(COMMAND("absent"));
    assert_true(is_readable(child_fds(child)->end, PATIENCE_MS));
    assert_contains(stop(child, 0), "not found on PATH");
}

static void a_caller_that_dies_does_not_end_the_input(UNUSED void **state)
{
    struct child *child = start(COMMAND("sleep", "60"));
    int input = child_fds(child)->input;
    int reader = open(arena_printf(arena, "/proc/self/fd/%d", input), O_RDONLY | O_NONBLOCK);
    /* This closes the caller's writing end, as its death would. */
    assert_int_equal(dup2(reader, input), input);
    assert_int_equal(read(reader, &(char){0}, 1), -1);
    assert_int_equal(errno, EAGAIN);
    child_close_input(child);
    assert_string_equal(read_some(reader), "");
    close(reader);
    assert_string_equal(stop(child, 0), "was killed by SIGTERM");
}

static void a_command_that_is_cut_short_never_sees_its_input_end(UNUSED void **state)
{
    struct child *child = start(SHELL("trap '' TERM; echo ready; cat; exit 7"));
    assert_string_equal(read_some(child_fds(child)->output), "ready\n");
    assert_string_equal(stop(child, 0), "was killed by SIGKILL");
}

static void the_kept_descriptor_closes_last(UNUSED void **state)
{
    int kept[2];
    assert_int_equal(pipe(kept), 0);
    struct child_spec *spec = SHELL("setsid sh -c 'echo $$; exec sleep 60' & cat");
    spec->keep_fd = kept[1];
    struct child *child = start(spec);
    close(kept[1]);
    pid_t hidden = (pid_t)g_ascii_strtoll(read_some(child_fds(child)->output), NULL, 10);
    assert_false(is_readable(kept[0], 0));
    child_close_input(child);
    assert_string_equal(read_some(kept[0]), "");
    assert_int_equal(kill(hidden, 0), -1);
    stop(child, PATIENCE_MS);
    close(kept[0]);
}

/* Every fourth kill waits for the grandchild, so that some do meet one on the slowest machine. */
static void killing_the_caller_at_any_moment_leaves_nothing(UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 100; round++) {
        int bell[2];
        assert_int_equal(pipe(bell), 0);
        const char *script =
            arena_printf(arena, HIDE "echo >/proc/%d/fd/%d; sleep 60", getpid(), bell[1]);
        pid_t caller = fork();
        assert_true(caller >= 0);
        if (caller == 0) {
            run(SHELL(script));
            _exit(0);
        }
        if (round % 4 == 0)
            assert_string_equal(read_some(bell[0]), "\n");
        g_usleep((gulong)g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 8, 15)));
        kill(caller, SIGKILL);
        await_no_descendants();
        close(bell[0]);
        close(bell[1]);
    }
}

#define TEST(name) cmocka_unit_test_teardown(name, nothing_is_left)

int main(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* A directory that this user may not search would turn "not found" into "denied". */
    g_setenv("PATH", "/usr/bin:/bin", TRUE);
    arena = arena_create();
    fds_at_start = count_fds();

    const struct CMUnitTest tests[] = {
        TEST(a_flood_takes_no_memory),
        TEST(each_end_is_described),
        TEST(a_script_is_found_from_its_directory),
        TEST(errors_are_apart_or_merged),
        TEST(a_large_input_never_blocks),
        TEST(only_named_variables_are_passed_on),
        TEST(signals_and_descriptors_are_not_inherited),
        TEST(running_out_of_descriptors_is_reported),
        TEST(descendants_end_with_the_command),
        TEST(the_inner_guardian_carries_on_alone),
        TEST(a_wait_hook_can_end_the_command),
        TEST(a_long_lived_child_talks_and_stops_by_degrees),
        TEST(a_caller_that_dies_does_not_end_the_input),
        TEST(a_command_that_is_cut_short_never_sees_its_input_end),
        TEST(the_kept_descriptor_closes_last),
        TEST(killing_the_caller_at_any_moment_leaves_nothing),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_destroy(arena);
    return failures;
}
