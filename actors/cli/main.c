/* troupe - the command line. */
#include <stdio.h>
#include <string.h>

#include "actors/cli/commands.h"
#include "actors/cli/print.h"
#include "common/process.h"

static const struct cli_command commands[] = {
    {"run", "FILE [TASK]", 1, 2, "attach detach json model workspace",
     "Run a pipeline on a task, given here or on standard input", cli_run},
    {"batch", "FILE INPUTS", 2, 2, "full jobs json model name rerun workspace",
     "Run a pipeline on each line of a text or .jsonl file", cli_batch},
    {"check", "FILE", 1, 1, "json model", "Validate a pipeline and draw it; calls no model",
     cli_check},
    {"ps", "", 0, 0, "all json", "List the runs that have not finished", cli_ps},
    {"show", "ID", 1, 1, "json", "Show one run in full", cli_show},
    {"watch", "[ID]", 0, 1, "deltas from json", "Print past events, then live ones", cli_watch},
    {"status", "", 0, 0, "json", "Show the broker, its workers and their actors", cli_status},
    {"interrupt", "ID", 1, 1, "", "Pause a run", cli_interrupt},
    {"resume", "ID", 1, 1, "detach json model reload rerun",
     "Continue a paused or failed run, or follow a running one", cli_resume},
    {"cancel", "ID", 1, 1, "", "End a run for good", cli_cancel},
    {"doctor", "", 0, 0, "json", "Say what is missing on this machine", cli_doctor},
    {"broker", "", 0, 0, "", "Run the broker in the foreground", cli_broker},
    {"stop", "", 0, 0, "", "Pause every run and stop the local broker", cli_stop},
};

static void print_overview(FILE *stream)
{
    fputs("troupe runs pipelines of LLM agents and commands, and loses nothing on the way.\n\n"
          "usage: troupe COMMAND [options]\n\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *form = g_strconcat(commands[i].name, " ", commands[i].operands, NULL);
        fprintf(stream, "  %-22s%s\n", form, commands[i].summary);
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
    if (!options.help)
        return command->run(&options, arena);
    options_print_help(command);
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    process_prepare();
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const struct cli_command *command = find_command(argv[1]);
    if (command)
        return run_command(command, argc - 1, argv + 1);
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
