/* budget.c - `troupe budget set`, `show` and `reset`. */
#include "actors/cli/commands.h"

#include "actors/cli/describe.h"
#include "actors/cli/print.h"
#include "actors/cli/table.h"
#include "actors/client/blocking.h"
#include "common/pipeline/pipeline.h"

static int read_terms(const struct options *options, struct budget_terms *terms, struct error *err)
{
    struct maybe_int max_nanousd;
    if (parse_usd(options->operands.items[2], "budget set", &max_nanousd, err) < 0)
        return -1;
    *terms =
        (struct budget_terms){options->operands.items[1], max_nanousd.value, options->warn_nanousd};
    for (enum period per = PERIOD_NONE + 1; period_names[per]; per++)
        if (g_strcmp0(period_names[per], options->per) == 0)
            terms->per = per;
    if (options->per && !terms->per)
        return error_set(err, "--per takes day or month, not '%s'", options->per);
    return 0;
}

/* The change to make first; it has no type for `show`. */
static int read_change(const struct options *options, struct msg *change,
                       struct budget_terms *terms, struct error *err)
{
    const char *verb = options->operands.items[0];
    size_t count = options->operands.count;
    if (count > 1 && budget_check_name(options->operands.items[1], err) < 0)
        return -1;
    if (g_str_equal(verb, "set") && count == 3) {
        *change = (struct msg){.type = MSG_BUDGET_SET, .budget_set = {terms}};
        return read_terms(options, terms, err);
    }
    if (options->per || options->warn_nanousd.known)
        return error_set(err, "--per and --warn go with `troupe budget set NAME USD`");
    if (g_str_equal(verb, "reset") && count == 2)
        *change =
            (struct msg){.type = MSG_BUDGET_RESET, .budget_reset = {options->operands.items[1]}};
    else if (!g_str_equal(verb, "show") || count == 3)
        return error_set(err, "usage: troupe budget set NAME USD, show [NAME] or reset NAME");
    return 0;
}

static void print_table(struct budget_row_list rows, struct arena *arena)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "NAME", "CEILING", "WARN AT", "SPENT", "UNCONFIRMED", "HELD", "LEFT", "SINCE");
    EACH (row, rows) {
        g_autoptr(GDateTime) since = g_date_time_new_from_unix_local(row->since / 1000);
        table_add(cells, row->name,
                  arena_printf(arena, "%s%s%s", describe_cost(row->max_usd, arena),
                               row->per ? " a " : "", row->per ? period_names[row->per] : ""),
                  row->warn_usd.known ? describe_cost(row->warn_usd, arena) : "-",
                  describe_cost(row->spent_usd, arena), describe_cost(row->unconfirmed_usd, arena),
                  describe_cost(row->held_usd, arena), describe_cost(row->left_usd, arena),
                  arena_adopt(arena, g_date_time_format(since, "%F %R")));
    }
    table_print(cells, 8);
}

int cli_budget(const struct options *options, struct arena *arena)
{
    struct error err;
    struct msg change = {0};
    struct budget_terms terms;
    if (read_change(options, &change, &terms, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    const char *name = options->operands.count > 1 ? options->operands.items[1] : NULL;
    g_autoptr(Client) client = client_open(0, &err);
    struct msg show = {.type = MSG_BUDGET_SHOW, .budget_show = {name}};
    struct msg answer = {0};
    if (!client || (change.type && client_ask(client, change, &answer, arena, &err) < 0) ||
        client_ask_all(client, show, &answer, arena, &err) < 0) {
        bool is_invalid =
            change.type && answer.type == MSG_REFUSED && answer.refused.code == REFUSAL_INVALID;
        return complain(is_invalid ? EXIT_USAGE : EXIT_FAILED, "%s", err.text);
    }
    struct budget_row_list rows = answer.budgets.budgets;
    if (options->json && name)
        print_json(shape_to_json(budget_row_shape(), rows.items));
    else if (options->json)
        print_json_list(budget_row_shape(), rows.items, rows.count);
    else if (rows.count)
        print_table(rows, arena);
    else
        print(stderr, DIM, "No shared budgets; `troupe budget set NAME USD` makes one.\n");
    return EXIT_DONE;
}
