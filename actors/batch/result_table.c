#include "actors/batch/result_table.h"

enum section { OWN, EXTRA, OUTCOME, DATA, ENDING, SECTION_COUNT };

struct table_writer *result_table_open(const char *path, struct error *err)
{
    static const char *const prefixes[SECTION_COUNT] = {[OWN] = "input.", [DATA] = "data."};
    return table_writer_open(path, prefixes, SECTION_COUNT, err);
}

int result_table_add(struct table_writer *writer, const struct batch_row *row,
                     const struct result *result, const char *trouble, json_t *extra,
                     struct error *err)
{
    bool is_done = result && result->status == RUN_DONE;
    g_autoptr(json_t) outcome = json_pack(
        "{ssss?}", "status", result ? run_status_names[result->status] : STATUS_NOT_STARTED,
        "output", is_done ? result->output : NULL);
    g_autoptr(json_t) data = is_done && result->data ? json_read(result->data, 0, NULL) : NULL;
    json_t *cost = result && result->cost_usd.known ? json_real(result->cost_usd.value) : NULL;
    g_autoptr(json_t) ending = json_pack("{so?ss?}", "cost_usd", cost, "error", trouble);
    json_t *sections[] = {[OWN] = table_writer_is_json(writer) ? row->input : row->cells,
                          [EXTRA] = extra,
                          [OUTCOME] = outcome,
                          [DATA] = data,
                          [ENDING] = ending};
    return table_writer_add(writer, sections, err);
}
