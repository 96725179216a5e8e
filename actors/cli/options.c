#include "actors/cli/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define JOBS_MAX 10000
/* What getopt returns for a flag: past every letter. */
#define FIRST_FLAG 256

enum flag_kind { FLAG_SWITCH, FLAG_TEXT, FLAG_PATH, FLAG_PATHS, FLAG_NUMBER };

#define AT(field) offsetof(struct options, field)

static const struct flag {
    const char *name;
    enum flag_kind kind;
    size_t offset;
    const char *placeholder;
    const char *help;
    int64_t least, most;
} flags[] = {
    {"all", FLAG_SWITCH, AT(all), "", "include the runs that have finished"},
    {"attach", FLAG_PATHS, AT(attach), "PATH", "add a text file to the task; may be repeated"},
    {"deltas", FLAG_SWITCH, AT(deltas), "", "with --json, print streamed text too"},
    {"detach", FLAG_SWITCH, AT(detach), "", "print the run's id and leave it running"},
    {"from", FLAG_NUMBER, AT(from), "SEQ", "start at the event with this seq", 0, SHAPE_INT_MAX},
    {"full", FLAG_SWITCH, AT(full), "", "include each run's conversation"},
    {"jobs", FLAG_NUMBER, AT(jobs), "N", "how many runs at a time (default 8)", 1, JOBS_MAX},
    {"json", FLAG_SWITCH, AT(json), "", "print JSON"},
    {"model", FLAG_TEXT, AT(model), "PROVIDER/MODEL", "use this model for every model agent"},
    {"name", FLAG_TEXT, AT(name), "NAME", "name the batch, so that a repeat skips finished rows"},
    {"reload", FLAG_SWITCH, AT(reload), "", "go on with the pipeline file as it is now"},
    {"rerun", FLAG_SWITCH, AT(rerun), "", "run again a command whose outcome is unknown"},
    {"workspace", FLAG_PATH, AT(workspace), "DIR", "work there, and not in this directory"},
    {"help", FLAG_SWITCH, AT(help), "", "show this help"},
};

static bool takes(const struct cli_command *command, const struct flag *flag)
{
    g_auto(GStrv) names = g_strsplit(command->flags, " ", -1);
    return flag->offset == AT(help) || g_strv_contains((const char **)names, flag->name);
}

static void add_text(struct texts *list, const char *text, size_t room, struct arena *arena)
{
    if (!list->items)
        list->items = arena_new(arena, const char *, room);
    ((const char **)list->items)[list->count++] = text;
}

static int set_flag(const struct flag *flag, void *slot, int argc, struct arena *arena,
                    struct error *err)
{
    if (flag->kind != FLAG_SWITCH && !*optarg)
        return error_set(err, "--%s is empty", flag->name);
    if (flag->kind == FLAG_TEXT && !g_utf8_validate(optarg, -1, NULL))
        return error_set(err, "--%s is not UTF-8 text", flag->name);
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

    *options = (struct options){0};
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
