#include "actors/tools/sandbox/credential_files.h"

#include <glib.h>
#include <limits.h>
#include <string.h>

/* In lower case. Each is a name, a folder and a name, a folder and a slash for all that is in it,
 * or a star and an extension. */
static const char *const names_by_kind[] = {
    [CREDENTIAL_WHOLE] =
        ".envrc .envrc.local .envrc.private .envrc.secret .dev.vars .secrets .netrc _netrc "
        ".authinfo .git-credentials .git/credentials git/credentials .gitcookies .pypirc .pgpass "
        ".my.cnf .mylogin.cnf .htpasswd .dockercfg .docker/config.json .s3cfg .boto .vault-token "
        ".vault_pass .vault_pass.txt .vault-password .terraformrc credentials.tfrc.json "
        ".databrickscfg .ssh/ .gnupg/ private-keys-v1.d/ .aws/credentials .azure/accesstokens.json "
        ".azure/msal_token_cache.json .kube/config kubeconfig *.kubeconfig .cargo/credentials "
        ".cargo/credentials.toml .gem/credentials gh/hosts.yml gcloud/credentials.db "
        "gcloud/access_tokens.db application_default_credentials.json .credentials.json "
        "huggingface/token .streamlit/secrets.toml config/master.key credentials/production.key "
        "credentials/staging.key credentials/development.key .kamal/secrets",
    [CREDENTIAL_STATE] = "*.tfstate terraform.tfstate.backup",
    [CREDENTIAL_SETTINGS] =
        ".npmrc npmrc .yarnrc .yarnrc.yml bunfig.toml .bunfig.toml pip.conf pip.ini uv.toml "
        ".condarc .gemrc .bundle/config .cargo/config .cargo/config.toml gradle.properties "
        "local.properties keystore.properties key.properties sentry.properties .sentryclirc "
        ".m2/settings.xml .mvn/settings.xml nuget.config .aws/config .hg/hgrc .hgrc .curlrc "
        ".wgetrc "
        "rclone.conf pypoetry/auth.toml *.env *.tfvars",
    [CREDENTIAL_GIT_CONFIG] = ".gitconfig gitconfig .gitconfig.local .gitmodules .lfsconfig",
    [CREDENTIAL_POSSIBLE] = "id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk *.pem "
                            "*.key *.p8 *.ppk auth.json token.json key.json",
};

static GHashTable *kinds_by_name(void)
{
    static GHashTable *kinds;
    if (g_once_init_enter(&kinds)) {
        GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
        for (size_t kind = CREDENTIAL_WHOLE; kind < G_N_ELEMENTS(names_by_kind); kind++) {
            g_autofree char **names = g_strsplit(names_by_kind[kind], " ", -1);
            for (char **name = names; *name; name++)
                g_hash_table_insert(table, *name, (void *)&names_by_kind[kind]);
        }
        g_once_init_leave(&kinds, table);
    }
    return kinds;
}

static enum credential_file look_up(const char *name)
{
    const char *const *row = g_hash_table_lookup(kinds_by_name(), name);
    return row ? (enum credential_file)(row - names_by_kind) : CREDENTIAL_NONE;
}

/* Cloud consoles give a downloaded key a name with the project's id in it. */
static bool is_cloud_key_name(const char *name)
{
    static const char *const parts[] = {"credential", "secret", "account", "adminsdk"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts) && g_str_has_suffix(name, ".json"); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

/* This is asked for every file in the workspace, hence lookups and no patterns. */
enum credential_file credential_file_kind(const char *path)
{
    const char *tail = path + strlen(path);
    for (int slashes = 0; tail > path && (slashes += tail[-1] == '/') < 2;)
        tail--;
    char lower[2 * (NAME_MAX + 1)];
    g_strlcpy(lower, tail, sizeof lower);
    for (char *at = lower; *at; at++)
        *at = g_ascii_tolower(*at);
    char *slash = strchr(lower, '/');
    char *name = slash ? slash + 1 : lower;

    enum credential_file kind = look_up(lower);
    kind = kind ? kind : look_up(name);
    if (!kind && is_cloud_key_name(name))
        kind = CREDENTIAL_POSSIBLE;
    char extension[16] = "*";
    const char *dot = strrchr(name, '.');
    if (!kind && dot && g_strlcat(extension, dot, sizeof extension) < sizeof extension)
        kind = look_up(extension);
    *name = '\0';
    enum credential_file of_folder = look_up(lower);
    return of_folder ? of_folder : kind;
}

bool credential_file_has_key(const char *content)
{
    return g_regex_match_simple(
        "PRIVATE KEY( BLOCK)?-----|^PuTTY-User-Key-File|\"(client_secret|refresh_token|"
        "access_token|api_?key|secret_?access_?key|http-basic|github-oauth|gitlab-token|bearer|"
        "auths)\"\\s*:\\s*(\"[^\\s\"]{8,}\"|\\{\\s*\"[\\w-]+\\.)",
        content, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

bool credential_file_is_sample(const char *relative_path)
{
    static const char *const folders[] = {
        "test",     "tests",  "testing",      "testdata",      "__tests__",   "spec",
        "fixtures", "vendor", "node_modules", "site-packages", "third_party", NULL};
    g_auto(GStrv) names = g_strsplit(relative_path, "/", -1);
    for (char **name = names; *name; name++)
        if (g_strv_contains(folders, *name))
            return true;
    return false;
}
