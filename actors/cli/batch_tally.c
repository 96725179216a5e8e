#include "actors/cli/batch_tally.h"

#include "actors/cli/print.h"
#include "common/pipeline/pipeline.h"

/* Failures with no typed cause may each have a different one, so more of them are shown. */
#define UNTYPED_SHOWN_MAX 5

void batch_tally_clear(struct batch_tally *tally)
{
    g_clear_pointer(&tally->outcomes, json_decref);
    g_clear_pointer(&tally->troubles, json_decref);
}

void counts_add(json_t *counts, const char *outcome)
{
    json_int_t count = json_integer_value(json_object_get(counts, outcome));
    json_object_set_new(counts, outcome, json_integer(count + 1));
}

const char *counts_describe(json_t *counts, struct arena *arena)
{
    GString *text = g_string_new(NULL);
    const char *outcome;
    json_t *count;
    json_object_foreach (counts, outcome, count)
        g_string_append_printf(text, "%s%" JSON_INTEGER_FORMAT " %s", text->len ? ", " : "",
                               json_integer_value(count), outcome);
    return arena_adopt(arena, g_string_free(text, FALSE));
}

/* The advice to resume one run is left out where repeating the batch does that for all. */
const char *batch_row_trouble(const struct msg_result *page, struct arena *arena)
{
    const struct result *result = page->result;
    if (result->status == RUN_FAILED || result->reason == PAUSE_PROVIDER)
        return result->error;
    if (result->reason == PAUSE_INTERRUPTED && !result->error)
        return "the run was interrupted";
    return describe_trouble(page, arena);
}

static void note_trouble(struct batch_tally *tally, const char *row, const struct msg_result *page)
{
    g_autoptr(Arena) arena = arena_create();
    const struct result *result = page->result;
    const char *outcome = describe_status(result->status, result->reason, arena);
    if (!tally->outcomes) {
        tally->outcomes = json_object();
        tally->troubles = json_object();
    }
    counts_add(tally->outcomes, outcome);
    const char *kind =
        arena_printf(arena, "%s %d", outcome, result->cause ? result->cause->kind : 0);
    if (!json_object_get(tally->troubles, kind))
        json_object_set_new(tally->troubles, kind, json_array());
    json_t *shown = json_object_get(tally->troubles, kind);
    bool is_untyped = result->status == RUN_FAILED && !result->cause;
    bool is_news = result->reason != PAUSE_INTERRUPTED || !tally->interrupted;
    if (is_news && json_array_size(shown) < (is_untyped ? UNTYPED_SHOWN_MAX : 1))
        json_array_append_new(shown, json_sprintf("%s: %s", row, batch_row_trouble(page, arena)));
}

void batch_tally_add(struct batch_tally *tally, const char *row, const struct msg_result *page)
{
    const struct result *result = page->result;
    const struct cause *cause = result->cause;
    int status = exit_status_of(page);
    tally->finished++;
    tally->done += result->status == RUN_DONE;
    tally->cancelled += result->status == RUN_CANCELLED;
    tally->waiting += result->status == RUN_WAITING;
    tally->outcome_unknown += result->status == RUN_PAUSED && result->error &&
                              result->reason != PAUSE_BUDGET && result->reason != PAUSE_PROVIDER;
    tally->is_over_budget |=
        cause && cause->kind == CAUSE_SHARED_BUDGET && g_str_has_prefix(cause->name, BATCH_PREFIX);
    tally->status =
        exit_status_join(tally->status, status == EXIT_INTERRUPTED ? EXIT_FAILED : status);
    spending_add(&tally->spending, result);
    if (result->status != RUN_DONE)
        note_trouble(tally, row, page);
}

static const char *how_to_continue(const struct batch_tally *tally, struct batch_name name,
                                   const struct options *options, struct arena *arena)
{
    if (tally->done + tally->cancelled == tally->total)
        return "";
    return arena_printf(
        arena, "; to continue%s%s: %s", tally->is_over_budget ? " with a larger --budget" : "",
        tally->outcome_unknown
            ? arena_printf(arena, ", but for %zu only with --rerun", tally->outcome_unknown)
            : "",
        batch_name_command(name, options, arena));
}

int batch_tally_complain(const struct batch_tally *tally, const char *noun, struct batch_name name,
                         const struct options *options)
{
    g_autoptr(Arena) arena = arena_create();
    const char *kind;
    json_t *shown;
    json_object_foreach (tally->troubles, kind, shown)
        for (size_t i = 0; i < json_array_size(shown); i++)
            complain(EXIT_FAILED, "%s", json_string_value(json_array_get(shown, i)));
    if (*tally->stop.text)
        complain(EXIT_FAILED, "%s", tally->stop.text);
    g_autoptr(json_t) counts = json_pack("{sI}", "done", (json_int_t)tally->done);
    json_object_update(counts, tally->outcomes);
    if (tally->finished < tally->total)
        json_object_set_new(counts, "not started",
                            json_integer((json_int_t)(tally->total - tally->finished)));
    return complain(tally->interrupted ? EXIT_INTERRUPTED : MAX((int)tally->status, EXIT_FAILED),
                    "%zu of %zu %s are not done (%s)%s", tally->total - tally->done, tally->total,
                    noun, counts_describe(counts, arena),
                    how_to_continue(tally, name, options, arena));
}
