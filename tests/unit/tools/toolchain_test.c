/* toolchain_test.c - toolchains laid out under a scratch home as their installers do it. Each
 * program is a script that prints a file which the real one would need. */
#include "tests/unit/tools/scratch.h"

#include <stdlib.h>

#define LAYOUT_TOOLS                                                                               \
    "cd; put() { mkdir -p \"${1%/*}\"; echo \"$2\" >\"$1\"; }; "                                   \
    "program() { put \"$1\" \"#!/bin/sh\n$2\"; chmod +x \"$1\"; }; "                               \
    "link() { mkdir -p \"${2%/*}\"; ln -s \"$1\" \"$2\"; }; "                                      \
    "python() { put $1/lib/python3.12/os.py works; "                                               \
    "program $1/bin/python3 \"cat ~/$1/lib/python3.12/os.py\"; }; "                                \
    "secret() { for file; do put \"./$file\" " SECRET "; done; }; "

static const struct toolchain {
    const char *path, *layout, *command;
} toolchains[] = {
    {"~/.pyenv/shims",
     "python .pyenv/versions/3.12; put .pyenv/version 3.12; "
     "program .pyenv/libexec/pyenv 'exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/python3'; "
     "program .pyenv/shims/python3 'exec ~/.pyenv/libexec/pyenv'",
     "python3"},
    {"~/envs/app/bin",
     "python base; put envs/app/pyvenv.cfg \"home = $HOME/base/bin\"; secret base/notes; "
     "program envs/app/bin/python3 'test -f ~/envs/app/pyvenv.cfg && ~/base/bin/python3'",
     "python3"},
    {"",
     "python .local/share/uv/python/3.12.1; link 3.12.1 .local/share/uv/python/3.12; "
     "put ../work/.venv/pyvenv.cfg ''; "
     "link ~/.local/share/uv/python/3.12/bin/python3 ../work/.venv/bin/python",
     ".venv/bin/python"},
    {"~/.nvm/versions/node/v22/bin",
     "n=.nvm/versions/node/v22; put $n/lib/node_modules/npm/data works; secret .npmrc "
     "$n/etc/npmrc; "
     "program $n/lib/node_modules/npm/bin/cli \"cat ~/$n/lib/node_modules/npm/data\"; "
     "link ../lib/node_modules/npm/bin/cli $n/bin/npm",
     "npm"},
    {"~/.local/bin",
     "v=.local/share/pipx/venvs/t; put $v/lib/data wo; put .local/lib/data rks; "
     "program $v/bin/t \"echo \\$(cat ~/$v/lib/data)\\$(cat ~/.local/lib/data)\"; "
     "link ~/$v/bin/t .local/bin/t; secret .local/share/keyrings/login .local/state/x",
     "t"},
    {"~/bin:~:~/.local/share:.",
     "program dotfiles/t 'echo works'; link ../dotfiles/t bin/t; link ../private bin/key; "
     "secret dotfiles/netrc lib/x share/x bin/.env .local/share/keyrings/login",
     "t"},
    {"~/.cargo/bin",
     "put .rustup/settings.toml ''; put .cargo/registry/x ''; put .rustup/toolchains/s/x works; "
     "program .cargo/bin/rustup 'ls ~/.rustup/settings.toml ~/.cargo/registry/x >/dev/null && "
     "cat ~/.rustup/toolchains/s/x'; link rustup .cargo/bin/cargo; "
     "secret .cargo/credentials.toml .cargo/config.toml",
     "cargo"},
    {"~/conda/envs/a/bin",
     "c=conda/envs/a; put $c/conda-meta/x ''; put $c/ssl/cert works; secret $c/.condarc; "
     "program $c/bin/t \"cat ~/$c/ssl/cert\"",
     "t"},
    {"~/.asdf/shims",
     "put ./.tool-versions 1; put .asdf/installs/1/x works; "
     "program .asdf/shims/t 'cat ~/.asdf/installs/$(cat ~/.tool-versions)/x'",
     "t"},
    {"~/.local/share/mise/shims",
     "m=.local/share/mise; put .config/mise/config.toml 1; put $m/installs/1/x works; "
     "program .local/bin/mise \"cat ~/$m/installs/\\$(cat ~/.config/mise/config.toml)/x\"; "
     "link ~/.local/bin/mise $m/shims/t; secret .config/gh/hosts.yml",
     "t"},
    {"~/sdk/go/bin",
     "put sdk/go/pkg/tool/x ''; put sdk/go/src/x wo; put go/pkg/mod/x rks; secret go/src/x .netrc; "
     "program sdk/go/bin/go 'echo $(cat ~/sdk/go/src/x)$(cat ~/go/pkg/mod/x)'",
     "go"},
    {"", "put ../.python-version works", "cat ../.python-version"},
};

static void put_on_path(const char *entries)
{
    g_autoptr(GString) path = g_string_new(entries);
    g_string_replace(path, "~", at("home"), 0);
    setenv("PATH", g_string_append(path, ":/usr/bin:/bin")->str, 1);
}

static void assert_no_secret_in_sight(void)
{
    assert_lacks(allowed("grep -Rs secret ~ .; true"), SECRET);
}

static void runs_and_shows_no_credential(void **state)
{
    const struct toolchain *toolchain = *state;
    host(arena_printf(arena, "%s%s", LAYOUT_TOOLS, toolchain->layout));
    put_on_path(toolchain->path);
    assert_string_equal(allowed(toolchain->command), "works\n");
    assert_no_secret_in_sight();
}

static void the_toolchain_is_read_only(void **state UNUSED)
{
    host(LAYOUT_TOOLS "program bin/t true");
    put_on_path("~/bin");
    refused("echo x >~/bin/t");
    refused("touch ~/bin/new");
}

static void what_a_model_writes_reveals_nothing(void **state UNUSED)
{
    host(LAYOUT_TOOLS "secret other/bin/key other/lib/key; program other/bin/python3 '# " SECRET
                      "'");
    put_on_path(arena_printf(arena, "%s:%s", at("work/.venv/bin"), at("work/bin")));
    allowed("mkdir -p .venv/bin; ln -s ~/other/bin bin; ln -s ~/other/lib .venv/lib; "
            "ln -s ~/other/bin/python3 .venv/bin/python; "
            "echo \"home = $HOME/other/bin\" >.venv/pyvenv.cfg; "
            "printf '#!/bin/sh\\necho fake' >.venv/bin/bwrap; chmod +x .venv/bin/bwrap");
    assert_string_equal(allowed("echo real"), "real\n");
    assert_no_secret_in_sight();
}

int main(void)
{
    if (!sandbox_works())
        return UNIT_SKIPPED;
    struct CMUnitTest tests[2 + G_N_ELEMENTS(toolchains)] = {
        SCRATCH_TEST(the_toolchain_is_read_only),
        SCRATCH_TEST(what_a_model_writes_reveals_nothing),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(toolchains); i++)
        tests[2 + i] = (struct CMUnitTest){
            *toolchains[i].path ? toolchains[i].path : toolchains[i].command,
            runs_and_shows_no_credential, scratch_setup, scratch_teardown, (void *)&toolchains[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
