/* table-cost FOLDER ROWS... - the CPU and memory that a batch spends on its table alone.
 *
 * For each size it makes a CSV file of tickets in the folder. A child process then does what
 * `troupe batch --out` does with it: checks every row, reads each again, and writes it out with a
 * result. No broker is asked and no run is started; every row gets the same result. It fails if the
 * memory, or the CPU for each row, grows from the first size to a later one. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/batch/result_table.h"
#include "actors/batch/rows.h"

#define GROWTH_MAX 1.5

static const struct input inputs[] = {
    {.name = "subject", .schema = "{\"type\":\"string\"}"},
    {.name = "body", .schema = "{\"type\":\"string\"}"},
    {.name = "amount", .schema = "{\"type\":\"number\"}"},
};
static const struct agent agent = {.name = "triage", .instructions = "Choose a team."};
static const struct step flow = {STEP_AGENT, "triage"};
static const struct pipeline pipeline = {.agents = {&agent, 1},
                                         .flow = &flow,
                                         .inputs = {inputs, G_N_ELEMENTS(inputs)},
                                         .task = "${{ inputs.subject }}: ${{ inputs.body }}"};

static void write_tickets(const char *path, size_t count)
{
    FILE *file = fopen(path, "we");
    if (!file)
        g_error("cannot write %s", path);
    fputs("Ticket,Subject,Body,Amount\n", file);
    for (size_t i = 0; i < count; i++)
        fprintf(file,
                "%07zu,Charged twice,\"Hello,\nmy \"\"Plus\"\" plan was billed twice in March. "
                "Order %07zu.\",%zu.50\n",
                i, i, 100 + i % 900);
    fclose(file);
}

static void on_bad_row(UNUSED void *context, const char *error)
{
    g_error("%s", error);
}

static int copy_table(const char *from, const char *to, size_t count, struct error *err)
{
    static const char answer[] = "{\"team\":\"billing\",\"urgent\":false}";
    const struct result result = {
        .status = RUN_DONE, .output = answer, .data = answer, .cost_usd = {true, 0.00042}};
    const struct row_rules rules = {.id_column = "ticket"};
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Columns) columns = columns_create(&pipeline, &rules, err);
    struct table_options options = {from, .hints = {names, names}};
    columns_add_hints(columns, options.hints);
    g_autoptr(Table) table = table_open(open(from, O_RDONLY | O_CLOEXEC), &options, err);
    g_autoptr(BatchRows) rows =
        table ? batch_rows_check(table, &pipeline, &rules, &(struct row_checks){on_bad_row}, err)
              : NULL;
    g_autoptr(TableWriter) out = rows ? result_table_open(to, err) : NULL;
    if (!out)
        return -1;
    if (batch_rows_count(rows) != count)
        return error_set(err, "%zu rows were read, of %zu", batch_rows_count(rows), count);
    batch_rows_rewind(rows);
    for (size_t i = 0; i < count; i++) {
        const char *key;
        g_autoptr(BatchRow) row = batch_rows_next(rows, &key, err);
        if (!row || result_table_add(out, row, &result, NULL, NULL, err) < 0)
            return -1;
    }
    return table_writer_finish(out, err);
}

struct cost {
    double row_us, peak_mib;
};

static struct cost measure(const char *folder, size_t count)
{
    g_autofree char *from = g_build_filename(folder, "tickets.csv", NULL);
    g_autofree char *to = g_build_filename(folder, "results.csv", NULL);
    write_tickets(from, count);
    struct error err;
    pid_t child = fork();
    if (child == 0 && copy_table(from, to, count, &err) < 0)
        g_error("%s", err.text);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) < 0 || status != 0)
        g_error("the child that handled %zu rows has failed", count);
    double us = 1e6 * (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    return (struct cost){us / (double)count, (double)usage.ru_maxrss / 1024};
}

int main(int argc, char **argv)
{
    if (argc < 3 || g_mkdir_with_parents(argv[1], 0777) < 0) {
        fputs("usage: table-cost FOLDER ROWS...\n", stderr);
        return EXIT_FAILURE;
    }
    struct cost first = {0};
    bool is_flat = true;
    for (int i = 2; i < argc; i++) {
        struct cost cost = measure(argv[1], g_ascii_strtoull(argv[i], NULL, 10));
        printf("%9s rows  %6.1f us of CPU a row  %6.1f MiB at most\n", argv[i], cost.row_us,
               cost.peak_mib);
        fflush(stdout);
        first = i == 2 ? cost : first;
        is_flat &=
            cost.row_us < GROWTH_MAX * first.row_us && cost.peak_mib < GROWTH_MAX * first.peak_mib;
    }
    return is_flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
