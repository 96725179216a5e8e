/* watch.c - `troupe watch`: the journal, and then what is added to it. */
#include "actors/cli/commands.h"

#include <inttypes.h>

#include "actors/cli/follow.h"
#include "actors/cli/print.h"

#define VALUE_COLUMNS 72

static void print_record_json(UNUSED void *context, const struct record *record)
{
    struct part parts[RECORD_PART_COUNT];
    record_parts(record, parts);
    print_json(parts_to_json(parts, RECORD_PART_COUNT));
}

static void print_delta_json(UNUSED void *context, const struct msg *delta)
{
    struct part parts[MSG_PART_COUNT];
    msg_parts(delta, parts);
    print_json(parts_to_json(parts, MSG_PART_COUNT));
}

/* Leaves out what only the broker needs, and what the next event says again. */
static bool is_of_interest(const char *field)
{
    return !g_strv_contains((const char *[]){"pipeline", "reply", "worker", "actor", "activation",
                                             "after", "call", "key", "workspace", "first", "count",
                                             NULL},
                            field);
}

static void print_record_line(UNUSED void *context, const struct record *record)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(record->time / 1000);
    g_autofree char *clock = g_date_time_format(time, "%T");
    struct part parts[RECORD_PART_COUNT];
    record_parts(record, parts);
    g_autoptr(json_t) body = parts_to_json(&parts[1], 1);
    g_autoptr(GString) details = g_string_new(NULL);
    const char *field;
    json_t *value;
    json_object_foreach (body, field, value) {
        g_autofree char *text = json_to_line(value);
        if (is_of_interest(field))
            g_string_append_printf(details, " %s=%s", field, one_line(text, VALUE_COLUMNS, arena));
    }
    print(stdout, DIM, "%s %6" PRId64 " %.8s ", clock, record->seq, record->run);
    print(stdout, BOLD, "%s%s%s", record_type_names[record->type], record->agent ? " " : "",
          record->agent ? record->agent : "");
    print(stdout, PLAIN, "%s\n", details->str);
}

static int watch_everything(struct client *client, struct feed *feed, struct error *err)
{
    while (!feed->broker_stopping)
        if (client_poll(client, feed, NULL, 0, CLIENT_POLL_MS, err) < 0)
            return -1;
    return 0;
}

int cli_watch(const struct options *options, struct arena *arena)
{
    struct error err;
    g_autoptr(Client) client = client_open(0, &err);
    const char *run = NULL;
    if (!client || (options->operands.count &&
                    !(run = client_find_run(client, options->operands.items[0], arena, &err))))
        return complain(EXIT_FAILED, "%s", err.text);
    struct feed_handlers handlers = {options->json ? print_record_json : print_record_line,
                                     options->json && options->deltas ? print_delta_json : NULL};
    g_autoptr(Feed) feed = feed_open(client, run, MAX(options->from - 1, 0), 0, &handlers, &err);
    struct follow follow = {client,
                            run,
                            feed,
                            -1,
                            .patience = PATIENCE_WITH_WORKER,
                            .show = {.bare = true, .until = UNTIL_NO_WORK}};
    bool watched = feed && client_catch_up(feed, &err) == 0 &&
                   (run ? follow_run(&follow, arena, &err) != NULL
                        : watch_everything(client, feed, &err) == 0);
    return watched ? EXIT_DONE : complain(EXIT_FAILED, "%s", err.text);
}
