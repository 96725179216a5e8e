/* sandbox_test.c - real commands under real bubblewrap. Every file and server that they try to
 * reach is the test's own. */
#include "tests/unit/tools/scratch.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/probe.h"
#include "common/base/clock.h"

/* Perl is part of every Debian system. */
#define CONNECT_UNIX                                                                               \
    "perl -MSocket -e 'socket(S, AF_UNIX, SOCK_STREAM, 0); "                                       \
    "connect(S, pack_sockaddr_un(\"%s\")) or exit 9'"

static struct child_result run(struct texts argv, struct texts env)
{
    struct child_limits limits = {tool_context.deadline_ms, KIB, KIB};
    return confined_run(&tool_context, &sandbox, argv, env, (struct bytes){"in\n", 3}, &limits);
}

static const char *ending_of(struct texts argv)
{
    struct child_result result = run(argv, (struct texts){0});
    child_result_clear(&result);
    return child_result_describe(&result, arena);
}

struct running {
    struct confinement *confinement;
    struct child *child;
};

/* Returns once the command is running. It runs the script when its input is closed. */
static struct running start(const char *script)
{
    struct error err;
    struct child_spec spec;
    const char *whole = arena_printf(arena, "echo ready; cat; %s", script);
    struct running running = {confinement_begin(
        &tool_context, &sandbox, TEXTS_OF("sh", "-c", whole), (struct texts){0}, &spec, &err)};
    assert_non_null(running.confinement);
    running.child = child_start(&spec, false, &err);
    int output = child_fds(running.child)->output;
    char said[8] = "";
    assert_int_equal(poll(&(struct pollfd){output, POLLIN}, 1, PATIENCE_MS), 1);
    assert_int_equal(read(output, said, sizeof said), strlen("ready\n"));
    return running;
}

static int finish(struct running running)
{
    struct child_result result = {0};
    child_stop(&running.child, PATIENCE_MS, &result);
    confinement_explain(running.confinement, &result);
    confinement_end(running.confinement);
    assert_int_equal(result.end, CHILD_EXITED);
    return result.code;
}

static void results_say_how_it_ended(void **state UNUSED)
{
    assert_string_equal(allowed("echo out; echo err >/dev/stderr; pwd"),
                        arena_printf(arena, "out\nerr\n%s\n", tool_context.workspace));
    assert_string_equal(allowed("true"), "[No output.]");
    assert_string_equal(refused("printf x; exit 3"), "x\n[The command exited with status 3.]");
    const char *flood = refused("seq 200000; exit 4");
    assert_true(g_str_has_prefix(flood, "1\n2\n"));
    assert_contains(flood, "200000\n[The middle was left out");
    assert_contains(refused("head -c 30000 /dev/zero; exit 5"), "status 5");
    assert_contains(fails("shell", "{'command':'sleep 60','timeout_secs':1}"),
                    "timed out after 1 s");
    tool_context.wait_hook = wait_hook_until(20);
    assert_int_equal(call("shell", "{'command':'sleep 60'}").end, TOOL_ABANDONED);
    tool_context.wait_hook = NULL;
    tool_context.deadline_ms = clock_monotonic_ms() + 200;
    assert_int_equal(call("shell", "{'command':'sleep 60'}").end, TOOL_ABANDONED);
    assert_string_equal(host("ls -A"), "");
}

static void streams_and_named_variables_pass(void **state UNUSED)
{
    setenv("ONE", "1", 1);
    setenv("LD_LIBRARY_PATH", "/made/up", 1);
    sandbox.env = TEXTS_OF("LD_LIBRARY_PATH", "UNSET");
    struct child_result result = run(
        TEXTS_OF("sh", "-c", "cat; echo $ONE $LD_LIBRARY_PATH ${UNSET-none} >&2"), TEXTS_OF("ONE"));
    assert_string_equal(arena_adopt(arena, capture_text(result.output, NULL)), "in\n");
    assert_string_equal(arena_adopt(arena, capture_text(result.errors, NULL)), "1 /made/up none\n");
    child_result_clear(&result);
}

static void a_failed_start_is_told_from_a_failed_command(void **state UNUSED)
{
    struct error err;
    assert_int_equal(sandbox_probe(GUARDIAN, &err), 0);
    assert_int_equal(sandbox_probe(at("no-guardian/guardian"), &err), -1);
    assert_string_equal(ending_of(TEXTS_OF("sh", "-c", "echo bwrap: execvp x >&2; exit 1")),
                        "exited with status 1");
    assert_string_equal(ending_of(TEXTS_OF("sh", "-c", "kill -s USR1 0")),
                        "exited with status 138");
    assert_string_equal(ending_of(TEXTS_OF("sh", "-c", "exit 127")), "exited with status 127");
    assert_contains(ending_of(TEXTS_OF("absent")), "could not start: absent: No such file");

    /* What was to be mounted is gone by the time bubblewrap starts. */
    struct child_spec spec;
    sandbox.read = TEXTS_OF(at("outside"));
    struct confinement *confinement = confinement_begin(&tool_context, &sandbox, TEXTS_OF("true"),
                                                        (struct texts){0}, &spec, &err);
    unlink(at("outside"));
    struct child_limits limits = {tool_context.deadline_ms, KIB, KIB};
    struct child_result result = child_run(&spec, (struct bytes){0}, &limits, NULL);
    confinement_explain(confinement, &result);
    confinement_end(confinement);
    child_result_clear(&result);
    assert_int_equal(result.end, CHILD_NOT_STARTED);
    assert_contains(result.why.text, "could not be set up (bwrap: ");
}

static void keys_and_other_files_are_out_of_sight(void **state UNUSED)
{
    const char *look = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true";
    assert_lacks(allowed(look), SECRET);
    assert_string_equal(allowed("echo /proc/[0-9]*"), "/proc/1 /proc/2\n");
    refused("cat ../outside");
    refused("cat ../state/journal.db");
    refused("cat ~/private");
    assert_string_equal(allowed("ls -A ~; touch ~/new ../new /tmp/new"), "[No output.]");
    host("test ! -e ../new; test ! -e ~/new");

    sandbox.env = TEXTS_OF("MADE_UP_KEY");
    assert_contains(allowed(look), SECRET);
    sandbox = (struct sandbox){.off = true};
    assert_contains(allowed("cat ../outside"), SECRET);
    assert_lacks(allowed("env"), SECRET);
}

static void there_is_no_privilege(void **state UNUSED)
{
    assert_string_equal(allowed("grep -cE '^Cap(Eff|Prm|Bnd):\\s0+$' /proc/self/status"), "3\n");
    assert_string_equal(allowed("cut -d' ' -f7 /proc/self/stat"), "0\n"); /* no terminal */
    allowed("test ! -w /usr/bin -a ! -w /etc -a ! -w / -a ! -w /proc/sys/kernel/core_pattern");
    allowed("test ! -e /run/user -a -r /etc/passwd");
    refused(": </etc/shadow");
    refused("unshare --user true");
}

static void secrets_are_hidden(void **state UNUSED)
{
    host("mkdir -p a/b v/.env state locked; echo public | tee .env.example v/.env/f; "
         "echo " SECRET " | tee .env a/b/.env.local state/db locked/.env; ln .env hard");
    tool_context.state_directory = at("work/state");
    assert_lacks(allowed("grep -r . .; chmod 0 locked; true"), SECRET);
    refused("chmod 700 locked; cat locked/.env");
    refused("mv .env seen");
    refused("ln .env seen");
    refused("cat hard");
    refused("echo x >state/db");
    assert_string_equal(allowed("cat .env.example v/.env/f"), "public\npublic\n");
    host("echo " SECRET " >a/.env");
    refused("cat a/.env");

    tool_context.state_directory = at("state");
    sandbox.read = TEXTS_OF(at(""));
    assert_contains(allowed("cat ../outside"), SECRET);
    refused("cat ../state/journal.db");
}

static int listen_at(const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, address, size), 0);
    assert_int_equal(listen(fd, 8), 0);
    return fd;
}

static void assert_reached_only_unconfined(int server, const char *command)
{
    refused(command);
    assert_int_equal(poll(&(struct pollfd){server, POLLIN}, 1, 0), 0);
    sandbox.off = true;
    allowed(command);
    sandbox.off = false;
}

static void servers_are_out_of_reach(void **state UNUSED)
{
    struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int server = listen_at(&loopback, sizeof loopback);
    getsockname(server, (struct sockaddr *)&loopback, &(socklen_t){sizeof loopback});
    const char *command = arena_printf(arena, ": >/dev/tcp/127.0.0.1/%d", ntohs(loopback.sin_port));
    assert_reached_only_unconfined(server, command);
    sandbox.network = true;
    allowed(command);
    const char *settings = "cat /etc/resolv.conf /etc/ssl/certs/ca-certificates.crt | cksum";
    assert_string_equal(allowed(settings), host(settings));
    sandbox.network = false;
    close(server);

    const char *paths[] = {at("state/s"), at("s"), at("work/s")};
    for (size_t i = 0; i <= G_N_ELEMENTS(paths); i++) {
        bool abstract = i == G_N_ELEMENTS(paths);
        const char *path = abstract ? at("abstract") : paths[i];
        struct sockaddr_un address = {AF_UNIX};
        g_strlcpy(address.sun_path + abstract, path, sizeof address.sun_path - 1);
        server = listen_at(&address, (socklen_t)(sizeof address.sun_family + strlen(path) + 1));
        const char *name = arena_printf(arena, "%s%s", abstract ? "\\0" : "", path);
        assert_reached_only_unconfined(server, arena_printf(arena, CONNECT_UNIX, name));
        close(server);
    }
}

static void protected_files_cannot_be_replaced(void **state UNUSED)
{
    host("mkdir -p a/b links real; echo old | tee a/b/run real/run; ln -s ../real links/way; "
         "ln a/b/run hard; touch links/free");
    tool_context.protected =
        TEXTS_OF(at("work/a/b/run"), at("work/links/way/run"), at("work/new/tool"));
    const char *attempts[] = {
        "echo x >a/b/run",
        "rm a/b/run",
        "touch t; mv t a/b/run",
        "mv a/b a/c",
        "mv a c",
        "echo x >hard",
        "ln a/b/run other",
        "chmod +x a/b/run",
        "echo x >real/run",
        "mv real gone",
        "ln -sfn ../a links/way",
        "mv links gone",
        "echo x >new/tool",
        "rmdir new/tool",
        "mv new gone",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(attempts); i++)
        refused(attempts[i]);
    assert_string_equal(host("cat a/b/run links/way/run; test ! -e new"), "old\nold\n");
    /* A link, like a rename, works only within one mount. */
    allowed("ln t a/b/beside && echo x >links/free && touch new/other");
    assert_string_equal(host("ls new; test ! -k new"), "other\n");
}

static void an_authors_script_may_be_outside(void **state UNUSED)
{
    host("printf '#!/bin/sh\\nexit 7' >../tool; chmod +x ../tool");
    tool_context.protected = TEXTS_OF(at("tool"));
    assert_string_equal(ending_of(TEXTS_OF(at("tool"))), "exited with status 7");
    assert_contains(refused(at("tool")), "No such file");
}

static void repositories_are_read_only(void **state UNUSED)
{
    refused("mkdir -p .git/hooks");
    refused("rmdir .git");
    assert_contains(allowed("mkdir -p a/.git/hooks b; echo x >b/.git; chmod -w b"), "was renamed");
    assert_string_equal(host("find . -name .git"), "");

    host("git init -q; git init -q sub; git -c user.name=t -c user.email=t@example.org commit -q "
         "--allow-empty -m first; git worktree add -q ../tree");
    assert_contains(allowed("git status -s && git log --oneline"), "first");
    refused("git config core.pager x");
    refused("touch sub/.git/hooks/pre-commit");
    refused("mv sub other");
    host("test -d .git; test -d sub/.git");
    tool_context.workspace = at("tree");
    assert_contains(allowed("git log --oneline"), "first");
    refused("echo x >.git");
}

static void commands_at_once_share_a_placeholder(void **state UNUSED)
{
    host("git init -q; mkdir sub");
    tool_context.workspace = at("work/sub");
    struct running first = start("true"), second = start("mkdir -p .git/hooks");
    assert_string_equal(host("git rev-parse --show-prefix; git status -s"), "sub/\n");
    assert_int_equal(finish(first), 0);
    assert_int_equal(finish(second), 1);
    assert_string_equal(host("ls -A"), "");

    first = start("true");
    host("git init -q");
    finish(first);
    assert_string_equal(host("git rev-parse --git-dir; test ! -k .git"), ".git\n");
}

static void nothing_is_left_even_by_a_killed_caller(void **state UNUSED)
{
    allowed("setsid sleep 600 & nohup sleep 600 >/dev/null &");
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    pid_t caller = fork();
    if (caller == 0) {
        start("sleep 600");
        if (access(".git", F_OK) == 0)
            raise(SIGKILL);
        _exit(1);
    }
    int status = 0;
    waitpid(caller, &status, 0);
    assert_true(WIFSIGNALED(status));
    alarm(PATIENCE_MS / 1000);
    while (wait(NULL) > 0)
        continue;
    alarm(0);
    assert_string_equal(host("ls -A"), "");
}

static void options_widen_and_narrow(void **state UNUSED)
{
    host("mkdir ~/data; echo public >~/data/f; echo " SECRET " >~/data/.env");
    sandbox = (struct sandbox){true, TEXTS_OF("~/data", "absent"), TEXTS_OF("build", "~/cache")};
    refused("touch new");
    refused("touch ~/data/new");
    refused("cat ~/data/.env");
    allowed("cp ~/data/f build && cp build/f ~/cache");
    assert_string_equal(host("cat ~/cache/f; rm -r build; ln -s ~ build"), "public\n");
    assert_contains(fails("shell", "{'command':'cat build/private'}"), "a model could have made");
}

int main(void)
{
    if (!sandbox_works())
        return UNIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(results_say_how_it_ended),
        SCRATCH_TEST(streams_and_named_variables_pass),
        SCRATCH_TEST(a_failed_start_is_told_from_a_failed_command),
        SCRATCH_TEST(keys_and_other_files_are_out_of_sight),
        SCRATCH_TEST(there_is_no_privilege),
        SCRATCH_TEST(secrets_are_hidden),
        SCRATCH_TEST(servers_are_out_of_reach),
        SCRATCH_TEST(protected_files_cannot_be_replaced),
        SCRATCH_TEST(an_authors_script_may_be_outside),
        SCRATCH_TEST(repositories_are_read_only),
        SCRATCH_TEST(commands_at_once_share_a_placeholder),
        SCRATCH_TEST(nothing_is_left_even_by_a_killed_caller),
        SCRATCH_TEST(options_widen_and_narrow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
