/* policy_test.c - the decision, with no files. */
#include "actors/tools/sandbox/policy.h"

#include "tests/unit/unit.h"

static const struct {
    const char *path;
    bool is_folder;
    enum access access;
} cases[] = {
    {"/w/main.c", false, ACCESS_WRITE},
    {"/w", true, ACCESS_WRITE},
    {"/", true, ACCESS_HIDDEN},
    {"/work/main.c", false, ACCESS_HIDDEN},
    {"/w/docs/a.md", false, ACCESS_READ},
    {"/w/docs/out/a.html", false, ACCESS_WRITE},
    {"/w/.env", false, ACCESS_HIDDEN},
    {"/w/a/b/.env.production", false, ACCESS_HIDDEN},
    {"/w/.ENV", false, ACCESS_HIDDEN},
    {"/w/.env.example.bak", false, ACCESS_HIDDEN},
    {"/w/.env.example", false, ACCESS_WRITE},
    {"/w/.env.local.sample", false, ACCESS_WRITE},
    {"/w/.env.template", false, ACCESS_WRITE},
    {"/w/.environment", false, ACCESS_WRITE},
    {"/w/.env", true, ACCESS_WRITE},
    {"/w/.env/bin/python", false, ACCESS_WRITE},
    {"/w/.git", false, ACCESS_READ},
    {"/w/a/.git/hooks/pre-commit", false, ACCESS_READ},
    {"/w/.git/granted", false, ACCESS_READ},
    {"/w/.gitignore", false, ACCESS_WRITE},
    {"/w/run.sh", false, ACCESS_READ},
    {"/w/run.sh.bak", false, ACCESS_WRITE},
    {"/w/state/granted/a", false, ACCESS_HIDDEN},
    {"/elsewhere/run.sh", false, ACCESS_HIDDEN},
};

static void decides(void **state UNUSED)
{
    struct policy *policy = policy_create();
    policy_grant(policy, "/w", ACCESS_WRITE);
    policy_grant(policy, "/w/docs", ACCESS_READ);
    policy_grant(policy, "/w/docs/out", ACCESS_WRITE);
    policy_grant(policy, "/w/.git/granted", ACCESS_WRITE);
    policy_grant(policy, "/w/state/granted", ACCESS_WRITE);
    policy_restrict(policy, "/w/state", ACCESS_HIDDEN);
    policy_restrict(policy, "/w/state", ACCESS_READ);
    policy_restrict(policy, "/w/run.sh", ACCESS_READ);
    policy_restrict(policy, "/elsewhere/run.sh", ACCESS_READ);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (policy_access(policy, cases[i].path, cases[i].is_folder) != cases[i].access)
            fail_msg("%s should have access %d", cases[i].path, cases[i].access);
    policy_destroy(policy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(decides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
