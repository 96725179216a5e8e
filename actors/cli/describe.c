#include "actors/cli/describe.h"

#include <inttypes.h>

#include "actors/cli/request.h"
#include "common/base/money.h"

static int64_t nanousd_of(struct maybe_real usd)
{
    int64_t nanousd = 0;
    return money_from_usd(usd.value, &nanousd) ? nanousd : NANOUSD_MAX;
}

void spending_add_turn(struct spending *spending, const struct result_turn *turn)
{
    spending->input_tokens += turn->input_tokens.value;
    spending->cached_input_tokens += turn->cached_input_tokens.value;
    spending->output_tokens += turn->output_tokens.value;
    spending->cost_nanousd = money_add(spending->cost_nanousd, nanousd_of(turn->cost_usd));
    spending->cost_unknown |= !turn->cost_usd.known;
    spending->tokens_unknown |= !turn->input_tokens.known;
}

void spending_add_call(struct spending *spending, const struct record_model_call *call)
{
    const struct usage usage = call->usage ? *call->usage : (struct usage){0};
    spending->input_tokens += usage.input_tokens;
    spending->cached_input_tokens += usage.cached_input_tokens;
    spending->output_tokens += usage.output_tokens;
    spending->cost_nanousd = money_add(spending->cost_nanousd, call->cost_nanousd.value);
    spending->unconfirmed_nanousd =
        money_add(spending->unconfirmed_nanousd, call->unconfirmed_nanousd);
    spending->cost_unknown |= !call->cost_nanousd.known && !call->unconfirmed_nanousd;
}

void spending_add(struct spending *spending, const struct result *result)
{
    /* A conversation has paid for turns that it no longer lists. */
    int64_t cost_nanousd = money_add(spending->cost_nanousd, nanousd_of(result->cost_usd));
    EACH (turn, result->turns)
        spending_add_turn(spending, turn);
    spending->cost_nanousd = MAX(spending->cost_nanousd, cost_nanousd);
    spending->unconfirmed_nanousd =
        money_add(spending->unconfirmed_nanousd, nanousd_of(result->unconfirmed_usd));
}

const char *describe_spending(const struct spending *spending, struct arena *arena)
{
    GString *text = g_string_new(spending->tokens_unknown ? "at least " : "");
    g_string_append_printf(text, "%" PRId64 " tokens in", spending->input_tokens);
    if (spending->cached_input_tokens)
        g_string_append_printf(text, " (%" PRId64 " cached)", spending->cached_input_tokens);
    g_string_append_printf(text, ", %" PRId64 " out · ", spending->output_tokens);
    if (spending->cost_unknown && !spending->cost_nanousd)
        g_string_append(text, "cost unknown");
    else
        g_string_append_printf(text, "%s%s", spending->cost_unknown ? "at least " : "",
                               money_format(spending->cost_nanousd).text);
    if (spending->unconfirmed_nanousd)
        g_string_append_printf(text, ", and up to %s unconfirmed",
                               money_format(spending->unconfirmed_nanousd).text);
    return arena_adopt(arena, g_string_free(text, FALSE));
}

const char *describe_cost(struct maybe_real cost_usd, struct arena *arena)
{
    return cost_usd.known ? arena_text(arena, money_format(nanousd_of(cost_usd)).text) : "unknown";
}

const char *describe_duration(int64_t duration_ms, struct arena *arena)
{
    int64_t seconds = MAX(duration_ms, 0) / 1000;
    if (seconds < 60)
        return arena_printf(arena, "%.*f s", seconds < 1 ? 2 : 1,
                            (double)MAX(duration_ms, 0) / 1000);
    if (seconds < 3600)
        return arena_printf(arena, "%" PRId64 " min %" PRId64 " s", seconds / 60, seconds % 60);
    if (seconds >= (int64_t)2 * 86400)
        return arena_printf(arena, "%" PRId64 " days", seconds / 86400);
    return arena_printf(arena, "%" PRId64 " h %" PRId64 " min", seconds / 3600, seconds / 60 % 60);
}

const char *describe_status(enum run_status status, enum pause_reason reason, struct arena *arena)
{
    return reason ? arena_printf(arena, "%s (%s)", run_status_names[status],
                                 pause_reason_names[reason])
                  : run_status_names[status];
}

static const char *describe_waiting(const struct result *result, struct arena *arena)
{
    const struct approval_row *first = result->pending.items;
    if (result->pending.count != 1)
        return arena_printf(arena, "run %s waits for %zu approvals; `troupe approvals` shows them",
                            result->id, result->pending.count);
    if (request_wants_text(first))
        return arena_printf(
            arena,
            "run %s waits for the answer to %s's question; `troupe approvals` shows it, and "
            "`troupe answer %s TEXT` lets it go on",
            result->id, first->agent, first->id);
    return arena_printf(arena,
                        "run %s waits for approval of %s's %s%s; `troupe approvals` shows it, and "
                        "`troupe approve %s` lets it go on",
                        result->id, first->agent, first->tool ? "call of " : "",
                        first->tool ? first->tool : approval_kind_names[first->kind], first->id);
}

static const char *describe_pause(const struct result *result, struct arena *arena)
{
    static const char *const causes[] = {[PAUSE_INTERRUPTED] = "the run was interrupted; ",
                                         [PAUSE_NO_WORKER] = "the run lost its worker; ",
                                         [PAUSE_OUTCOME_UNKNOWN] = ""};
    if (result->reason == PAUSE_BUDGET || result->reason == PAUSE_PROVIDER)
        return result->error;
    if (result->error)
        return arena_printf(arena, "%s%s; if it is safe to repeat, `troupe resume --rerun %s`",
                            causes[result->reason], result->error, result->id);
    return arena_printf(arena, "%s`troupe resume %s` continues it", causes[result->reason],
                        result->id);
}

static bool is_between_turns(const struct msg_result *page)
{
    const struct result *result = page->result;
    return result->status == RUN_IDLE || result->status == RUN_SLEEPING ||
           (result->status == RUN_DONE && result->error);
}

static enum finish finish_of(const struct msg_result *page)
{
    return is_between_turns(page) && page->last ? page->last->finish : FINISH_NONE;
}

const char *describe_trouble(const struct msg_result *page, struct arena *arena)
{
    const struct result *result = page->result;
    if (result->obstacle)
        return result->obstacle;
    if (is_between_turns(page))
        return finish_of(page) == FINISH_INTERRUPTED ? "the turn was interrupted" : result->error;
    if (result->status == RUN_WAITING)
        return describe_waiting(result, arena);
    if (result->status == RUN_CANCELLED)
        return arena_printf(arena, "run %s was cancelled%s%s", result->id,
                            result->error ? ": " : "", result->error ? result->error : "");
    if (result->status == RUN_FAILED)
        return arena_printf(
            arena,
            "%s (to try again from there, with any edits to the file: troupe resume --reload %s)",
            result->error, result->id);
    return result->status == RUN_PAUSED ? describe_pause(result, arena) : NULL;
}

enum exit_status exit_status_of(const struct msg_result *page)
{
    const struct result *result = page->result;
    enum finish finish = finish_of(page);
    if (result->reason == PAUSE_INTERRUPTED || finish == FINISH_INTERRUPTED)
        return EXIT_INTERRUPTED;
    if (result->reason == PAUSE_BUDGET || finish == FINISH_BUDGET)
        return EXIT_BUDGET;
    if (result->status == RUN_WAITING)
        return EXIT_WAITING;
    bool is_well = is_between_turns(page) ? finish <= FINISH_DONE : result->status == RUN_DONE;
    return is_well ? EXIT_DONE : EXIT_FAILED;
}

int exit_status_join(int a, int b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}
