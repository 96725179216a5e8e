/* schedules.c - `troupe schedules`, and `troupe schedules remove NAME`. */
#include "actors/cli/commands.h"

#include "actors/cli/describe.h"
#include "actors/cli/print.h"
#include "actors/cli/table.h"
#include "actors/client/blocking.h"

/* In the schedule's own time zone, or in this host's for `every`. */
static const char *describe_tick(const struct schedule_row *row, int64_t time_ms,
                                 struct arena *arena)
{
    if (!time_ms)
        return "-";
    g_autoptr(GTimeZone) zone = row->every_ms
                                    ? g_time_zone_new_local()
                                    : g_time_zone_new_identifier(row->tz ? row->tz : "UTC");
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time_ms / 1000);
    g_autoptr(GDateTime) time = zone ? g_date_time_to_timezone(utc, zone) : g_date_time_ref(utc);
    return arena_adopt(arena, g_date_time_format(time, row->every_ms ? "%F %T %Z" : "%F %R %Z"));
}

static void print_table(struct schedule_row_list rows, struct arena *arena)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "NAME", "WHEN", "NEXT", "LAST TICK", "LAST RUN", "SKIPPED");
    EACH (row, rows)
        table_add(cells, row->name,
                  row->cron
                      ? arena_printf(arena, "%s (%s)", row->cron, row->tz ? row->tz : "UTC")
                      : arena_printf(arena, "every %s", describe_duration(row->every_ms, arena)),
                  row->served ? describe_tick(row, row->next, arena) : "not served",
                  describe_tick(row, row->last_tick, arena), row->last_run ? row->last_run : "-",
                  arena_printf(arena, "%" G_GINT64_FORMAT, row->skipped));
    table_print(cells, 6);
    EACH (row, rows)
        if (row->last_skipped > row->last_tick)
            print(stdout, PLAIN, "%s skipped its tick of %s: %s\n", row->name,
                  describe_tick(row, row->last_skipped, arena), row->skip_reason);
}

int cli_schedules(const struct options *options, struct arena *arena)
{
    struct texts operands = options->operands;
    struct msg request = {.type = MSG_SCHEDULE_LIST}, answer;
    if (operands.count && (operands.count != 2 || !g_str_equal(operands.items[0], "remove")))
        return complain(EXIT_USAGE, "usage: troupe schedules [remove NAME]");
    if (operands.count && !g_utf8_validate(operands.items[1], -1, NULL))
        return complain(EXIT_USAGE, "the name is not UTF-8");
    if (operands.count)
        request = (struct msg){.type = MSG_SCHEDULE_REMOVE, .schedule_remove = {operands.items[1]}};
    struct error err;
    g_autoptr(Client) client = client_open(0, &err);
    if (!client || client_ask(client, request, &answer, arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    if (operands.count)
        return EXIT_DONE;
    struct schedule_row_list rows = answer.schedules.schedules;
    if (options->json)
        print_json_list(schedule_row_shape(), rows.items, rows.count);
    else if (rows.count)
        print_table(rows, arena);
    else
        print(stderr, DIM,
              "No schedules; `troupe serve FILE` starts a pipeline's `triggers.schedule`.\n");
    return EXIT_DONE;
}
