/* options.h - the command line. */
#ifndef ACTORS_CLI_OPTIONS_H
#define ACTORS_CLI_OPTIONS_H
#include "common/host/exit_status.h"
#include "common/protocol/shape.h"

/* What was typed, for any command. Text is valid UTF-8, except for paths. */
struct options {
    struct texts words; /* all of them, from the command's name on */
    struct texts operands;
    bool all, deltas, detach, full, help, isolated, json, mermaid, once, reload, rerun, wait;
    const char *agent, *args, *file, *from_agent, *model, *name, *per, *workspace;
    const char *broker, *key, *listen, *public_url, *role, *store, *workspace_id;
    const char *purpose;
    bool is_private;
    /* For batch and eval. */
    const char *batch, *decimal, *format, *id, *judge, *min_pass, *out, *task;
    bool keep_done, redo;
    int64_t limit, repeat;
    struct texts against, models;
    struct texts attach, set, tags;
    int64_t from, request, jobs, slots;
    struct maybe_int budget_nanousd, warn_nanousd, older_than_ms;
};

struct cli_command {
    const char *name;
    const char *operands; /* for the usage line */
    size_t operands_least, operands_most;
    const char *flags; /* the names of those that it takes, between spaces */
    const char *summary;
    int (*run)(const struct options *options, struct arena *arena);
    bool is_local; /* it is about this host, and takes no --broker */
};

/* argv[0] is the command's name. Lists are put in the arena. */
int options_parse(const struct cli_command *command, int argc, char **argv, struct options *options,
                  struct arena *arena, struct error *err);
void options_print_help(const struct cli_command *command);

struct flag_usage {
    const char *name, *help;
    const char *placeholder; /* empty for a switch */
    bool repeats;
};
/* The flags that a command takes, and then one with no name. Free the array with g_free. */
struct flag_usage *options_usage(const struct cli_command *command);

/* An amount such as 0.50. `what` names it in the error. */
int parse_usd(const char *text, const char *what, struct maybe_int *nanousd, struct error *err);
#endif
