/* redact_test.c - what is taken out of a settings file, and what stays. */
#include "actors/tools/sandbox/redact.h"

#include "tests/unit/unit.h"

static const struct {
    const char *text;
    const char *redacted; /* NULL if it has no credential */
} cases[] = {
    {""},
    {"[core]\n\tbare = false\n[user]\n\temail = a@b.example\n\tsigningkey = 0A1B2C\n"},
    {"url = git@host:a/b.git\nurl = ssh://git@host:22/a\nurl = https://host:8443/@scope/a\n"},
    {"[branch \"fix-token=1\"]\n\tmerge = refs/heads/auth\n[credential]\n\thelper = cache\n"},
    {"//host/:_authToken=${NPM_TOKEN}\nalways-auth=true\nurl=https://me:${TOKEN}@host/\n"},
    {"BUNDLE_BUILD__NOKOGIRI: \"--use-system-libraries\"\n"},
    {"<password>${env.PASSWORD}</password>\n"},
    {"url = https://me:S@host/a\n", "url = https://host/a\n"},
    {"url = https://S@host/a", "url = https://host/a"},
    {"url = https://me:S/S@host/a", "url = https://host/a"},
    {"url = https://me:S@S@host/a", "url = https://host/a"},
    {"url = ssh://me:S@host/a", "url = ssh://me@host/a"},
    {"url = https://host/a?private_token=S", "url = https://host/a?private_token="},
    {"url = https://me:S\\\nS@host/a\nb = 1", "\nb = 1"},
    {"[url \"https://S@host/\"]\ninsteadOf = x:", "[url \"https://host/\"]\ninsteadOf = x:"},
    {"[http \"a]\"] extraHeader = \"X: \\\r\nS\"\r\nb = 1", "[http \"a]\"]\nb = 1"},
    {"# token = S\nproxy = me:S@host:80\nhelper = \"!echo S\"\nsmtpPass = S\n", "\n\n\n\n"},
    {"sshCommand = sshpass -p S ssh\nup = !curl -H 'X: Bearer S'\n", "\n\n"},
    {"_auth=S\nnpmAuthToken: \"S\"\nAWS_SECRET_ACCESS_KEY=S\nSTRIPE_KEY=S\nb=1", "\n\n\n\nb=1"},
    {"\"//host/:_authToken\" \"S\"\nBUNDLE_GEMS__EXAMPLE__COM: \"me:S\"\nb 1", "\n\nb 1"},
    {"<a><password>S</password></a>", "<a><password></password></a>"},
    {"<add key=\"ClearTextPassword\" value=\"S\" />",
     "<add key=\"ClearTextPassword\" value=\"\" />"},
};

static void redacts(void **state UNUSED)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) got =
            redact_settings((struct bytes){cases[i].text, strlen(cases[i].text)});
        if (g_strcmp0(got ? got->str : NULL, cases[i].redacted) != 0)
            fail_msg("%s became %s", cases[i].text, got ? got->str : "nothing else");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(redacts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
