/* repository_test.c - git in the sandbox, wherever a repository's data lies; git_commit; and the
 * /tmp that lasts for a turn. */
#include "tests/unit/tools/scratch.h"

#define GIT "git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always "

static void make_monorepo(void)
{
    host("git init -q; mkdir app other; echo one | tee app/f other/f; echo '*.o' >.gitignore; "
         "git remote add origin https://me:" SECRET "@example.com/r.git; git add .; " GIT
         "commit -qm first");
}

static void check_git_works_in(const char *workspace, const char *file)
{
    tool_context.workspace = at(workspace);
    host(arena_printf(arena, "echo two >%s; touch built.o", file));
    assert_contains(allowed("git log --oneline"), "first");
    assert_string_equal(allowed("git status -s"), arena_printf(arena, " M %s\n", file));
    assert_contains(allowed("git diff"), "-one\n+two\n");
    assert_lacks(allowed("git remote -v; git config -l"), SECRET);
    refused("git config core.pager x");
    assert_contains(succeeds("git_commit", "{'message':'second'}"), "1 file changed");
    assert_string_equal(host("git status -s; git log -1 --format=%s"), "second\n");
}

static void git_works_wherever_its_data_lies(void **state UNUSED)
{
    make_monorepo();
    host("git worktree add -q ../tree; git clone -q --shared . ../shared; "
         "git clone -q --separate-git-dir ../data . ../separate; "
         "git init -q ../outer; cd ../outer; " GIT "submodule add -q ../work sub");
    check_git_works_in("work/app", "f");
    refused("cat ../other/f");
    check_git_works_in("tree/app", "f");
    check_git_works_in("shared", "app/f");
    check_git_works_in("separate", "app/f");
    check_git_works_in("outer/sub", "app/f");
}

static void another_repository_stays_hidden(void **state UNUSED)
{
    make_monorepo();
    host("mkdir ../forged ../home/project; echo gitdir: ../work/.git >../forged/.git; cp -r .git "
         "../home");
    tool_context.workspace = at("forged");
    refused("git log");
    assert_contains(fails("git_commit", "{'message':'m'}"), "not in a git repository");
    tool_context.workspace = at("home/project");
    refused("git log");
}

static void a_commit_holds_only_what_the_model_may_change(void **state UNUSED)
{
    make_monorepo();
    host("echo " SECRET
         " | tee .env .netrc; echo p >pipeline.yaml; printf 'a\\0\\377' >blob; rm app/f; "
         "echo staged >other/f; git add other/f");
    tool_context.protected = TEXTS_OF(at("work/pipeline.yaml"));
    succeeds("git_commit", "{'message':'Some\\n\\nWhy.','paths':['app','blob','.env']}");
    assert_string_equal(host("git show --format=%B --name-status; git show HEAD:blob | cmp - blob"),
                        "Some\n\nWhy.\n\n\nD\tapp/f\nA\tblob\n");
    assert_contains(host("git status -s"), "M  other/f\n");
    succeeds("git_commit", "{'message':'All'}");
    assert_string_equal(host("git status -s"), "?? .env\n?? .netrc\n?? pipeline.yaml\n");
    assert_contains(fails("git_commit", "{'message':'m'}"), "no changes");
    assert_contains(fails("git_commit", "{'message':'m','paths':['..']}"), "outside");
    host("echo x >new; git rev-parse HEAD >.git/MERGE_HEAD");
    assert_contains(fails("git_commit", "{'message':'m'}"), "MERGE_HEAD");
}

static void a_commit_runs_no_code_outside_the_sandbox(void **state UNUSED)
{
    host("git init -q; git config core.hooksPath hooks; git config filter.f.clean \"$PWD/run\"; "
         "mkdir hooks; "
         "echo 'a filter=f' >.gitattributes; echo text >a; "
         "printf '#!/bin/sh\\ntouch %s/../escaped; tr a-z A-Z\\n' \"$PWD\" >run; chmod +x run; "
         "for h in pre-commit post-commit reference-transaction post-index-change; do cp run "
         "hooks/$h; done");
    succeeds("git_commit", "{'message':'First'}");
    assert_string_equal(host("test ! -e ../escaped; git cat-file -p HEAD:a"), "TEXT\n");
}

static void tmp_lasts_and_holds_long_output(void **state UNUSED)
{
    tool_context.tmp_folder = at("state/tmp/turn");
    allowed("echo kept >/tmp/note; ln -s \"$PWD/../outside\" /tmp/link");
    assert_string_equal(allowed("cat /tmp/note"), "kept\n");
    fails("read_file", "{'path':'/tmp/link'}");
    fails("write_file", "{'path':'/tmp/note','content':''}");
    const char *cut = allowed("seq 50000");
    assert_contains(cut, "(50000 lines)");
    const char *name = strstr(cut, "/tmp/output-");
    const char *path = arena_bytes(arena, name, strcspn(name, " "));
    assert_contains(
        succeeds("read_file", arena_printf(arena, "{'path':'%s','offset':25000,'limit':1}", path)),
        "25000\t25000\n");
    assert_contains(
        succeeds("search_files", arena_printf(arena, "{'path':'%s','pattern':'^777$'}", path)),
        ".txt:777:777\n");
    allowed(arena_printf(arena, "seq 50000 | cmp - %s", path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(git_works_wherever_its_data_lies),
        SCRATCH_TEST(another_repository_stays_hidden),
        SCRATCH_TEST(a_commit_holds_only_what_the_model_may_change),
        SCRATCH_TEST(a_commit_runs_no_code_outside_the_sandbox),
        SCRATCH_TEST(tmp_lasts_and_holds_long_output),
    };
    return sandbox_works() ? cmocka_run_group_tests(tests, NULL, NULL) : UNIT_SKIPPED;
}
