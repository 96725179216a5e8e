#include "actors/cli/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/duration.h"
#include "common/base/money.h"

#define JOBS_MAX 10000
#define REPEATS_MAX 1000
/* The value that getopt returns for the first flag, above those of all short options. */
#define FIRST_FLAG 256

enum flag_kind {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_PATH,
    FLAG_PATHS,
    FLAG_NUMBER,
    FLAG_USD,
    FLAG_DURATION
};

#define AT(field) offsetof(struct options, field)

static const struct flag {
    const char *name;
    enum flag_kind kind;
    size_t offset;
    const char *placeholder;
    const char *help;
    int64_t least, most;
    const char *only; /* the one command that this entry is for, if commands differ on the flag */
} flags[] = {
    {"against", FLAG_PATHS, AT(against), "FILE", "a pipeline to compare with; may be repeated"},
    {"agent", FLAG_TEXT, AT(agent), "NAME", "the agent to talk to, if the file has several"},
    {"all", FLAG_SWITCH, AT(all), "", "include the runs that have finished", .only = "ps"},
    {"all", FLAG_SWITCH, AT(all), "", "every run that has lost its worker", .only = "resume"},
    {"args", FLAG_TEXT, AT(args), "JSON", "run the tool with these arguments instead"},
    {"attach", FLAG_PATHS, AT(attach), "PATH",
     "add an image, a PDF or a text file; may be repeated"},
    {"batch", FLAG_TEXT, AT(batch), "NAME", "list the rows of this batch"},
    {"budget", FLAG_USD, AT(budget_nanousd), "USD", "the most that it may spend in all"},
    {"decimal", FLAG_TEXT, AT(decimal), "point|comma",
     "the table's decimal mark, if it is in doubt"},
    {"deltas", FLAG_SWITCH, AT(deltas), "", "with --json, print streamed text too"},
    {"detach", FLAG_SWITCH, AT(detach), "", "print the run's id and leave it running"},
    {"from", FLAG_NUMBER, AT(from), "SEQ", "start at the event with this seq", 0, SHAPE_INT_MAX,
     "watch"},
    {"from", FLAG_TEXT, AT(from_agent), "AGENT", "the first participant to run again",
     .only = "fork"},
    {"file", FLAG_PATH, AT(file), "FILE", "run the rest with this pipeline", .only = "fork"},
    {"file", FLAG_PATH, AT(file), "FILE", "use this pipeline, and not the recorded one",
     .only = "replay"},
    {"for", FLAG_TEXT, AT(purpose), "run|chat",
     "check the keys and the workspace too, as it would"},
    {"full", FLAG_SWITCH, AT(full), "", "print every prompt, call and result", .only = "show"},
    {"full", FLAG_SWITCH, AT(full), "", "include each run's conversation"},
    {"format", FLAG_TEXT, AT(format), "FORMAT",
     "csv, tsv, json or lines, if the name does not say"},
    {"id", FLAG_TEXT, AT(id), "COLUMN", "the column that identifies a row (default id)"},
    {"isolated", FLAG_SWITCH, AT(isolated), "",
     "work in a private copy, and keep the changes as a patch"},
    {"jobs", FLAG_NUMBER, AT(jobs), "N", "how many runs at a time (default 8)", 1, JOBS_MAX},
    {"json", FLAG_SWITCH, AT(json), "", "print JSON"},
    {"judge", FLAG_PATH, AT(judge), "FILE", "a pipeline that passes or fails each answer"},
    {"keep-done", FLAG_SWITCH, AT(keep_done), "", "keep rows that other instructions answered"},
    {"limit", FLAG_NUMBER, AT(limit), "N", "run only the first N rows", 1, SHAPE_INT_MAX},
    {"mermaid", FLAG_SWITCH, AT(mermaid), "", "draw the flow as a Mermaid diagram"},
    {"min-pass", FLAG_TEXT, AT(min_pass), "SHARE", "exit 1 if a pass rate is lower, such as 0.9"},
    {"model", FLAG_PATHS, AT(models), "PROVIDER/MODEL", "a model to compare; may be repeated",
     .only = "eval"},
    {"model", FLAG_TEXT, AT(model), "PROVIDER/MODEL", "use this model for every model agent"},
    {"name", FLAG_TEXT, AT(name), "NAME", "name the batch, so that a repeat skips finished rows",
     .only = "batch"},
    {"name", FLAG_TEXT, AT(name), "NAME", "name the eval, so that a repeat reuses its runs",
     .only = "eval"},
    {"name", FLAG_TEXT, AT(name), "NAME", "how it is listed (default HOST-PID)", .only = "worker"},
    {"listen", FLAG_TEXT, AT(listen), "ADDRESS",
     "serve a fleet at tcp://HOST:PORT and the next port", .only = "broker"},
    {"listen", FLAG_TEXT, AT(listen), "HOST:PORT", "serve there (default 127.0.0.1:7180)",
     .only = "web"},
    {"listen", FLAG_TEXT, AT(listen), "HOST:PORT", "serve there (default 127.0.0.1:7180)",
     .only = "serve"},
    {"public-url", FLAG_TEXT, AT(public_url), "URL", "where browsers reach it, behind a proxy"},
    {"role", FLAG_TEXT, AT(role), "ROLE", "with add: worker, operator, approver or observer",
     .only = "keys"},
    {"role", FLAG_TEXT, AT(role), "ROLE", "with add: operator, approver, observer or caller",
     .only = "tokens"},
    {"set", FLAG_PATHS, AT(set), "NAME=VALUE",
     "give one of the pipeline's inputs; may be repeated"},
    {"slots", FLAG_NUMBER, AT(slots), "N", "how many turns at a time (default 64)", 1, JOBS_MAX},
    {"store", FLAG_TEXT, AT(store), "URL",
     "keep the journal in postgresql://..., or again in sqlite"},
    {"tag", FLAG_PATHS, AT(tags), "TAG",
     "take participants that ask for this tag; may be repeated"},
    {"workspace-id", FLAG_TEXT, AT(workspace_id), "ID",
     "the same for workers that see the same files"},
    {"older-than", FLAG_DURATION, AT(older_than_ms), "TIME", "such as 12h or 7d (default 30d)"},
    {"once", FLAG_SWITCH, AT(once), "", "return after one turn, and start no other"},
    {"out", FLAG_PATH, AT(out), "FILE", "write it there, and not to standard output",
     .only = "export"},
    {"out", FLAG_PATH, AT(out), "FILE", "write the results to a .csv, .tsv, .jsonl or .json file"},
    {"per", FLAG_TEXT, AT(per), "day|month", "with set: start anew each day or month, in UTC"},
    {"private", FLAG_SWITCH, AT(is_private), "", "for an SDK: take only the runs that name its id"},
    {"redo", FLAG_SWITCH, AT(redo), "", "run again the rows that other instructions answered"},
    {"reload", FLAG_SWITCH, AT(reload), "", "go on with the pipeline file as it is now"},
    {"repeat", FLAG_NUMBER, AT(repeat), "N", "run each case this many times", 1, REPEATS_MAX},
    {"request", FLAG_NUMBER, AT(request), "N",
     "print the body of its Nth model call, as it was sent", 1, SHAPE_INT_MAX},
    {"rerun", FLAG_SWITCH, AT(rerun), "", "run again a command whose outcome is unknown"},
    {"task", FLAG_TEXT, AT(task), "TEMPLATE", "each row's task, with ${{ inputs.COLUMN }}"},
    {"wait", FLAG_SWITCH, AT(wait), "", "stay for approvals that are answered elsewhere"},
    {"warn", FLAG_USD, AT(warn_nanousd), "USD", "with set: announce when this much is spent"},
    {"workspace", FLAG_PATH, AT(workspace), "DIR", "work there, and not in this directory"},
    {"broker", FLAG_TEXT, AT(broker), "ADDRESSES",
     "a fleet's broker, as tcp://HOST:PORT; with standbys, a list"},
    {"key", FLAG_PATH, AT(key), "FILE", "the key for that broker"},
    {"help", FLAG_SWITCH, AT(help), "", "show this help"},
};

static bool takes(const struct cli_command *command, const struct flag *flag)
{
    g_auto(GStrv) names = g_strsplit(command->flags, " ", -1);
    if (flag->only && !g_str_equal(flag->only, command->name))
        return false;
    /* A command's own entry comes first, and hides the general one. */
    if (flag > flags && g_str_equal(flag[-1].name, flag->name) &&
        !g_strcmp0(flag[-1].only, command->name))
        return false;
    if (flag->offset == AT(broker) || flag->offset == AT(key))
        return !command->is_local;
    return flag->offset == AT(help) || g_strv_contains((const char **)names, flag->name);
}

static void add_text(struct texts *list, const char *text, size_t room, struct arena *arena)
{
    if (!list->items)
        list->items = arena_new(arena, const char *, room);
    ((const char **)list->items)[list->count++] = text;
}

int parse_usd(const char *text, const char *what, struct maybe_int *nanousd, struct error *err)
{
    nanousd->known = g_regex_match_simple("^([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE]-?[0-9]+)?\\z", text,
                                          G_REGEX_RAW, 0) &&
                     money_from_usd(g_ascii_strtod(text, NULL), &nanousd->value);
    if (nanousd->known)
        return 0;
    return error_set(err, "%s takes dollars from 0 to 1000000, written like 0.50, not '%.40s'",
                     what, text);
}

static int parse_time(const struct flag *flag, struct maybe_int *duration_ms, struct error *err)
{
    duration_ms->known = duration_parse(optarg, &duration_ms->value);
    if (duration_ms->known)
        return 0;
    return error_set(err, "--%s takes a time such as 90m, 12h or 7d, not '%.40s'", flag->name,
                     optarg);
}

static int set_flag(const struct flag *flag, void *slot, int argc, struct arena *arena,
                    struct error *err)
{
    if (flag->kind != FLAG_SWITCH && !*optarg)
        return error_set(err, "--%s is empty", flag->name);
    if (flag->kind == FLAG_TEXT && !g_utf8_validate(optarg, -1, NULL))
        return error_set(err, "--%s is not UTF-8 text", flag->name);
    if (flag->kind == FLAG_USD)
        return parse_usd(optarg, arena_printf(arena, "--%s", flag->name), slot, err);
    if (flag->kind == FLAG_DURATION)
        return parse_time(flag, slot, err);
    if (flag->kind == FLAG_SWITCH)
        *(bool *)slot = true;
    else if (flag->kind == FLAG_PATHS)
        add_text(slot, optarg, (size_t)argc, arena);
    else if (flag->kind != FLAG_NUMBER)
        *(const char **)slot = optarg;
    else if (!g_ascii_string_to_signed(optarg, 10, flag->least, flag->most, slot, NULL))
        return error_set(err, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                         flag->name, flag->least, flag->most, optarg);
    return 0;
}

static int check_operands(const struct cli_command *command, size_t count, struct error *err)
{
    if (count < command->operands_least)
        return error_set(err, "usage: troupe %s %s", command->name, command->operands);
    if (count > command->operands_most)
        return error_set(err, "too many arguments%s; usage: troupe %s %s",
                         command->operands_most > 1 ? " (quote one that has spaces)" : "",
                         command->name, command->operands);
    return 0;
}

int options_parse(const struct cli_command *command, int argc, char **argv, struct options *options,
                  struct arena *arena, struct error *err)
{
    struct option known[G_N_ELEMENTS(flags) + 1] = {0};
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(flags); i++)
        if (takes(command, &flags[i]))
            known[count++] = (struct option){flags[i].name, flags[i].kind != FLAG_SWITCH, NULL,
                                             FIRST_FLAG + (int)i};

    *options = (struct options){.words = {(const char *const *)argv, (size_t)argc}};
    /* The leading dash keeps operands in place, so argv[at] is the word being read. */
    for (int at = 1, found; (found = getopt_long(argc, argv, "-:h", known, NULL)) != -1;
         at = optind) {
        const struct flag *flag = found >= FIRST_FLAG ? &flags[found - FIRST_FLAG] : NULL;
        if (found == 1)
            add_text(&options->operands, optarg, (size_t)argc, arena);
        else if (found == 'h')
            options->help = true;
        else if (found == ':')
            return error_set(err, "%s needs a value", argv[at]);
        else if (!flag)
            return error_set(err,
                             "%s has no option '%.60s'; see `troupe %s --help`, or put -- before "
                             "an argument that starts with a dash",
                             command->name, argv[at], command->name);
        else if (set_flag(flag, (char *)options + flag->offset, argc, arena, err) < 0)
            return -1;
    }
    for (; optind < argc; optind++)
        add_text(&options->operands, argv[optind], (size_t)argc, arena);
    return options->help ? 0 : check_operands(command, options->operands.count, err);
}

struct flag_usage *options_usage(const struct cli_command *command)
{
    struct flag_usage *usage = g_new0(struct flag_usage, G_N_ELEMENTS(flags) + 1);
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(flags); i++)
        if (takes(command, &flags[i]))
            usage[count++] = (struct flag_usage){flags[i].name, flags[i].help, flags[i].placeholder,
                                                 flags[i].kind == FLAG_PATHS};
    return usage;
}

void options_print_help(const struct cli_command *command)
{
    printf("usage: troupe %s [options]%s%s\n\n%s.\n\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    for (const struct flag *flag = flags; flag < flags + G_N_ELEMENTS(flags); flag++) {
        g_autofree char *form = g_strconcat("--", flag->name, " ", flag->placeholder, NULL);
        if (takes(command, flag))
            printf("  %-24s%s\n", form, flag->help);
    }
}
