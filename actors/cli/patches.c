/* patches.c - `troupe diff` and `troupe apply`. */
#include "actors/cli/commands.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/cli/session.h"
#include "actors/client/blob_channel.h"
#include "actors/client/patch_choice.h"
#include "actors/connection/uplink.h"
#include "actors/isolation/patch.h"
#include "common/base/reveal.h"
#include "common/base/text.h"
#include "common/host/home.h"

struct chosen_patch {
    const struct patch *patch;
    const char *label;
    struct bytes content;
    bool may_change; /* its step has not ended, and the run is at work */
};

static int fetch(struct session *session, struct chosen_patch *chosen)
{
    struct texts operands = session->options->operands;
    const struct msg_result *page;
    struct error err;
    int status = session_find(session, operands.items[0], &page);
    if (status)
        return status;
    page = client_result(session->client, session->run, (struct msg_show){.brief = true},
                         session->arena, &err);
    if (!page)
        return complain(EXIT_FAILED, "%s", err.text);
    chosen->patch = patch_choose(page->result, operands.count > 1 ? operands.items[1] : NULL,
                                 &chosen->label, session->arena, &err);
    if (!chosen->patch)
        return complain(page->result->patches.count ? EXIT_USAGE : EXIT_FAILED, "%s", err.text);
    enum run_status run_status = page->result->status;
    chosen->may_change =
        !chosen->patch->finished && (run_status == RUN_QUEUED || run_status == RUN_RUNNING);
    if (chosen->patch->blob &&
        blob_download(client_blob_channel(session->client), session->run, chosen->patch->blob,
                      &chosen->content, session->arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    if (!chosen->patch->finished)
        complain(EXIT_DONE, "%s has not finished, so this is its work so far", chosen->label);
    return EXIT_DONE;
}

/* A person may apply what they read here, so nothing in it stays hidden. */
static void print_for_terminal(struct bytes patch)
{
    g_autofree char *text = text_from_bytes(patch.data, patch.size);
    for (const char *line = text, *end; *line; line = *end ? end + 1 : end) {
        end = strchrnul(line, '\n');
        g_autofree char *content = g_strndup(line, (size_t)(end - line));
        g_autofree char *shown = reveal_text(content);
        print(stdout, *line == '+' ? GREEN : (*line == '-' ? RED : PLAIN), "%s", shown);
        print(stdout, PLAIN, "\n");
    }
}

int cli_diff(const struct options *options, struct arena *arena)
{
    g_auto(Session) session = {options, arena};
    struct chosen_patch chosen = {0};
    int status = fetch(&session, &chosen);
    if (status || !chosen.content.size)
        return status;
    if (isatty(STDOUT_FILENO))
        print_for_terminal(chosen.content);
    else if (fwrite(chosen.content.data, chosen.content.size, 1, stdout) != 1 || fflush(stdout))
        return complain(EXIT_FAILED, "cannot write the patch: %s", g_strerror(errno));
    return EXIT_DONE;
}

/* In another checkout, the same files are protected as in the run's own. */
static struct texts protected_in(const char *workspace, const struct msg_definition *run,
                                 struct arena *arena)
{
    struct texts original = run->pipeline->protected;
    const char **paths = arena_new(arena, const char *, 2 * original.count);
    size_t count = 0;
    EACH (path, original) {
        paths[count++] = *path;
        if (!run->on_fleet && path_holds(run->workspace, *path))
            paths[count++] = path_join(workspace, *path + strlen(run->workspace), arena);
    }
    return (struct texts){paths, count};
}

int cli_apply(const struct options *options, struct arena *arena)
{
    g_auto(Session) session = {options, arena};
    struct chosen_patch chosen = {0};
    struct error err;
    struct msg answer;
    int status = fetch(&session, &chosen);
    if (status)
        return status;
    if (chosen.may_change)
        return complain(EXIT_FAILED, "nothing was applied; wait for it, or interrupt run %s",
                        session.run);
    if (client_ask(session.client, (struct msg){.type = MSG_RECALL, .run = session.run}, &answer,
                   arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    const char *folder = options->workspace ? options->workspace : answer.definition.workspace;
    const char *workspace = arena_adopt(arena, realpath(folder, NULL));
    if (!workspace)
        return complain(EXIT_FAILED, "the workspace %s: %s; name another with --workspace", folder,
                        g_strerror(errno));
    struct tool_context place = {.workspace = workspace,
                                 .state_directory = arena_adopt(arena, home_path()),
                                 .key_file = g_getenv(KEY_VARIABLE),
                                 .protected = protected_in(workspace, &answer.definition, arena),
                                 .keep_fd = -1};
    if (place.key_file)
        place.key_file = arena_adopt(arena, g_canonicalize_filename(place.key_file, NULL));
    const char *summary = patch_apply(&place, chosen.label, chosen.content, arena, &err);
    if (!summary)
        return complain(EXIT_FAILED, "%s", err.text);
    print(stdout, PLAIN, "%s", summary);
    return EXIT_DONE;
}
