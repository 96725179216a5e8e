/* troupe - the command line. */
#include <stdio.h>
#include <string.h>

#include "actors/cli/advice.h"
#include "actors/cli/commands.h"
#include "actors/cli/print.h"
#include "actors/cli/reference.h"
#include "actors/connection/uplink.h"
#include "common/host/process.h"

#define FORM_COLUMNS 23

static const struct cli_command commands[] = {
    {"init", "[FILE]", 0, 1, "model", "Write a small pipeline to start from", cli_init, true},
    {"run", "FILE [TASK]", 1, 2, "attach budget detach isolated json model set wait workspace",
     "Run a pipeline on a task, given here or on standard input", cli_run},
    {"batch", "FILE TABLE", 2, 2,
     "budget decimal format full id isolated jobs json keep-done limit model name out redo rerun "
     "set task "
     "wait workspace",
     "Run a pipeline on each row of a CSV, TSV, JSON or text file", cli_batch},
    {"eval", "FILE CASES", 2, 2,
     "against budget decimal format id isolated jobs json judge limit min-pass model name out "
     "repeat rerun "
     "set task wait workspace",
     "Score a pipeline on a table of cases, or compare several", cli_eval},
    {"check", "FILE", 1, 1, "agent for json mermaid model workspace",
     "Validate a pipeline and draw it; calls no model", cli_check},
    {"models", "[WORD]", 0, 1, "json", "List the models that troupe knows, with prices and limits",
     cli_models, true},
    {"chat", "FILE|ID", 1, 1, "agent attach budget model set workspace", "Talk to one agent",
     cli_chat},
    {"send", "FILE|ID [PROMPT]", 1, 2,
     "agent attach budget detach json model once set wait workspace",
     "Send one prompt to a new or an existing conversation", cli_send},
    {"ps", "", 0, 0, "all batch json", "List the runs that have not finished", cli_ps},
    {"show", "ID", 1, 1, "full json request", "Show one run, or what it sent to a model", cli_show},
    {"export", "ID", 1, 1, "out", "Write a run's replies and results, for `replay`", cli_export},
    {"replay", "ID|FILE", 1, 1, "file isolated json model",
     "Run a pipeline on a run's recorded replies, and compare the requests", cli_replay},
    {"diff", "ID [NAME]", 1, 2, "", "Print the patch of a run's isolated work", cli_diff},
    {"apply", "ID [NAME]", 1, 2, "workspace", "Apply that patch to the run's workspace", cli_apply},
    {"watch", "[ID]", 0, 1, "deltas from json", "Print past events, then live ones", cli_watch},
    {"status", "", 0, 0, "json", "Show the broker, its workers and their actors", cli_status},
    {"approvals", "", 0, 0, "json", "Show what waits for a person", cli_approvals},
    {"approve", "REQ", 1, 1, "args", "Approve one request", cli_approve},
    {"revise", "REQ TEXT", 2, 2, "", "Send a reply, a call or a plan back with feedback",
     cli_revise},
    {"reject", "REQ [REASON]", 1, 2, "", "Reject one request", cli_reject},
    {"answer", "REQ TEXT", 2, 2, "", "Answer a question", cli_answer},
    {"budget", "set NAME USD|show [NAME]|reset NAME", 1, 3, "json per warn",
     "Manage shared budgets", cli_budget},
    {"schedules", "[remove NAME]", 0, 2, "json", "List the schedules of published pipelines",
     cli_schedules},
    {"interrupt", "ID", 1, 1, "", "Pause a run, or cut a conversation's turn short", cli_interrupt},
    {"resume", "[ID]", 0, 1, "all budget detach json model reload rerun wait",
     "Continue a paused or failed run, or follow a running one", cli_resume},
    {"fork", "ID", 1, 1, "budget detach file from json model set wait",
     "Run the rest of a run anew, from one participant on", cli_fork},
    {"cancel", "ID", 1, 1, "", "End a run for good", cli_cancel},
    {"clear", "ID", 1, 1, "", "Empty a conversation", cli_clear},
    {"close", "ID", 1, 1, "", "End a conversation", cli_close},
    {"prune", "", 0, 0, "json older-than", "Delete old finished runs, and give the space back",
     cli_prune},
    {"load", "", 0, 0, "", "For an SDK: load each pipeline that standard input asks for", cli_load},
    {"upload", "FILE...", 1, 100, "", "For an SDK: check and store files to attach", cli_upload},
    {"web", "", 0, 0, "listen public-url", "Serve the dashboard, the HTTP API and /metrics",
     cli_web},
    {"serve", "FILE...", 1, 1000, "listen public-url",
     "Publish pipelines over HTTP, OpenAI's API, MCP and webhooks", cli_web},
    {"mcp", "FILE...", 1, 1000, "", "Serve pipelines as MCP tools on standard input and output",
     cli_mcp},
    {"tokens", "add NAME|list|revoke NAME", 1, 2, "json role",
     "Manage who may use this host's `troupe web`", cli_tokens, true},
    {"doctor", "", 0, 0, "json", "Say what is missing on this machine", cli_doctor, true},
    {"worker", "", 0, 0, "name private slots tag workspace workspace-id",
     "Offer this host to a fleet's broker", cli_worker},
    {"keys", "add NAME|list|revoke NAME", 1, 2, "json role",
     "Manage who may connect to this host's broker", cli_keys, true},
    {"broker", "", 0, 0, "listen store", "Run the broker in the foreground", cli_broker, true},
    {"stop", "", 0, 0, "", "Pause every run and stop the local broker", cli_stop, true},
};

static void print_overview(FILE *stream)
{
    fputs("troupe runs pipelines of LLM agents and commands, and loses nothing on the way.\n\n"
          "usage: troupe COMMAND [options]\n\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *form = g_strconcat(commands[i].name, " ", commands[i].operands, NULL);
        if (strlen(form) < FORM_COLUMNS)
            fprintf(stream, "  %-*s%s\n", FORM_COLUMNS, form, commands[i].summary);
        else
            fprintf(stream, "  %s\n  %*s%s\n", form, FORM_COLUMNS, "", commands[i].summary);
    }
    fputs("\n`troupe COMMAND --help` lists a command's options.\n", stream);
}

static const struct cli_command *find_command(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static int run_command(const struct cli_command *command, int argc, char **argv)
{
    g_autoptr(Arena) arena = arena_create();
    struct options options;
    struct error err;
    if (options_parse(command, argc, argv, &options, arena, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    /* Workers and their actors read the same two variables. */
    if (options.broker)
        g_setenv(BROKER_VARIABLE, options.broker, TRUE);
    if (options.key)
        g_setenv(KEY_VARIABLE, options.key, TRUE);
    if (command->is_local)
        g_unsetenv(BROKER_VARIABLE);
    if (options.key && !uplink_is_to_fleet())
        return complain(EXIT_USAGE, "--key goes with --broker");
    if (!options.help)
        return command->run(&options, arena);
    options_print_help(command);
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    process_prepare();
    remedy_set_wording(advice_for);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const struct cli_command *command = find_command(argv[1]);
    if (command)
        return run_command(command, argc - 1, argv + 1);
    if (argc == 3 && strcmp(argv[1], "--write-reference") == 0)
        return reference_write((struct cli_commands){commands, G_N_ELEMENTS(commands)}, argv[2]);
    if (strcmp(argv[1], "--version") == 0)
        puts("troupe " TROUPE_VERSION);
    else if (!g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]))
        return complain(EXIT_USAGE, "there is no command '%s'; see `troupe --help`", argv[1]);
    else if (argc > 2 && find_command(argv[2]))
        options_print_help(find_command(argv[2]));
    else
        print_overview(stdout);
    return EXIT_DONE;
}
