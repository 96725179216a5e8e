#include "actors/kinds/claude_code/claude_code.h"

#include <limits.h>
#include <string.h>

#include "actors/kinds/claude_code/invocation.h"
#include "actors/kinds/claude_code/tool_calls.h"
#include "common/base/clock.h"
#include "common/base/money.h"
#include "common/pipeline/attachments.h"

/* How long to wait for a result after an interrupt. Together with the child's time to exit, it must
 * be less than the broker gives a halted actor. */
#define INTERRUPT_WAIT_MS 3000
/* A child's spending limit is fixed when it starts. It is restarted when what is left of that limit
 * is more than a quarter below the new turn's allowance. */
#define SHORTFALL_DIVISOR 4
/* Enough reads to empty the pipe of whatever a child wrote between turns. */
#define IDLE_READS_MAX 32

struct claude {
    struct duplex *duplex;          /* NULL until it is needed, and once it cannot be used again */
    struct maybe_int left_nanousd;  /* of its --max-budget-usd, which counts from its own start */
    struct maybe_int total_nanousd; /* where its running total stands */
};

struct turn {
    struct lease *lease;
    struct claude *claude;
    struct tool_calls *calls;
    const char *session_id;
    bool has_begun, has_text, is_overdue;
    int64_t give_up_ms;    /* 0 until it is interrupted */
    int64_t stray_nanousd; /* spent between turns */
    struct line last;      /* the LINE_END, once it has come */
};

static void stop_child(struct claude *claude)
{
    g_autoptr(Arena) arena = arena_create();
    if (claude->duplex)
        duplex_stop(&claude->duplex, NULL, arena);
}

void claude_close(struct claude *claude)
{
    if (claude)
        stop_child(claude);
    g_free(claude);
}

/* Returns what the turn cost, and updates the child's totals. The difference between running totals
 * is the last resort, because after --resume the total starts from whatever an earlier child
 * managed to save. */
static struct maybe_int take_cost(struct claude *claude, const struct line_end *end)
{
    struct maybe_int cost = end->usage.reported_nanousd;
    struct maybe_int before = claude->total_nanousd;
    if (!cost.known && before.known && end->sum_nanousd.known &&
        end->sum_nanousd.value >= before.value)
        cost = known_int(end->sum_nanousd.value - before.value);
    claude->total_nanousd = end->sum_nanousd;
    claude->left_nanousd.value = cost.known ? MAX(claude->left_nanousd.value - cost.value, 0) : 0;
    return cost;
}

/* Reads what the child wrote between turns. False if it has died or has begun a turn by itself,
 * whose result would be mistaken for the next turn's. */
static bool has_been_idle(struct turn *turn)
{
    struct duplex *duplex = turn->claude->duplex;
    bool is_idle = true;
    int reads = 0;
    do {
        for (struct bytes bytes; duplex_next_line(duplex, &bytes);) {
            struct line line = line_decode(bytes);
            is_idle &= line.kind == LINE_UNKNOWN;
            if (line.kind == LINE_END)
                turn->stray_nanousd =
                    money_add(turn->stray_nanousd, take_cost(turn->claude, &line.end).value);
            line_clear(&line);
        }
    } while (reads++ < IDLE_READS_MAX && duplex_pump(duplex, -1, 0));
    return is_idle && duplex_state(duplex) == DUPLEX_RUNNING;
}

static bool fits_allowance(struct maybe_int left, struct maybe_int allowance)
{
    if (!left.known || !allowance.known)
        return left.known == allowance.known;
    return left.value <= allowance.value &&
           left.value >= allowance.value - allowance.value / SHORTFALL_DIVISOR;
}

static int prepare_child(struct turn *turn, struct maybe_int allowance_nanousd, struct error *err)
{
    struct lease *lease = turn->lease;
    struct claude *claude = turn->claude;
    if (claude->duplex && has_been_idle(turn) && turn->session_id &&
        fits_allowance(claude->left_nanousd, allowance_nanousd))
        return 0;
    stop_child(claude);
    struct tool_context tool_context = lease_tool_context(lease);
    struct texts argv =
        invocation_arguments(lease->agent, turn->session_id, allowance_nanousd, lease->arena);
    *claude = (struct claude){duplex_start(&tool_context, lease->agent->command, argv, err),
                              allowance_nanousd,
                              {.known = !turn->session_id}};
    return claude->duplex ? 0 : -1;
}

static void on_init(struct turn *turn, const char *session_id)
{
    struct lease *lease = turn->lease;
    /* An interrupt that came while it was starting found nothing to stop. */
    if (turn->give_up_ms)
        duplex_send(turn->claude->duplex, line_interrupt());
    if (g_strcmp0(session_id, turn->session_id) == 0)
        return;
    lease->pending_report.session_id = turn->session_id =
        arena_adopt(lease->arena, secrets_redact(lease->secrets, session_id));
    lease_flush(lease);
}

static void on_line(struct turn *turn, struct line line)
{
    turn->has_begun |= line.kind != LINE_UNKNOWN;
    if (line.kind == LINE_END) {
        turn->last = line;
        return;
    }
    if (line.kind == LINE_INIT)
        on_init(turn, line.id);
    else if (line.kind == LINE_TEXT_START && turn->has_text)
        lease_stream(turn->lease, "\n\n");
    else if (line.kind == LINE_TEXT)
        lease_stream(turn->lease, line.text);
    else if (line.kind == LINE_OTHER_REQUEST)
        duplex_send(turn->claude->duplex, line_unsupported(line.id));
    else
        tool_calls_on_line(turn->calls, &line);
    turn->has_text |= line.kind == LINE_TEXT;
    line_clear(&line);
}

static void interrupt(struct turn *turn)
{
    turn->is_overdue = !turn->lease->mailbox->halted;
    turn->give_up_ms = clock_monotonic_ms() + INTERRUPT_WAIT_MS;
    duplex_send(turn->claude->duplex, line_interrupt());
}

/* Runs until the result comes, the child exits, or the wait after an interrupt runs out. */
static void exchange_lines(struct turn *turn)
{
    struct lease *lease = turn->lease;
    struct duplex *duplex = turn->claude->duplex;
    while (!turn->last.kind && duplex_state(duplex) == DUPLEX_RUNNING) {
        int wait_ms = INT_MAX;
        bool is_wanted = wait_hook_poll(&lease->wait_hook, &wait_ms);
        int64_t now_ms = clock_monotonic_ms();
        if (turn->give_up_ms && now_ms >= turn->give_up_ms)
            return;
        if (!turn->give_up_ms && (!is_wanted || now_ms >= lease->deadline_ms))
            interrupt(turn);
        bool awaits_person = !turn->give_up_ms && tool_calls_answer(turn->calls, &wait_ms);
        if (!awaits_person)
            wait_ms =
                clock_until_ms(turn->give_up_ms ? turn->give_up_ms : lease->deadline_ms, wait_ms);
        duplex_pump(duplex, wait_hook_fd(&lease->wait_hook), wait_ms);
        if (awaits_person)
            lease->deadline_ms += clock_monotonic_ms() - now_ms;
        for (struct bytes bytes; !turn->last.kind && duplex_next_line(duplex, &bytes);)
            on_line(turn, line_decode(bytes));
    }
}

static const struct turn_end *turn_end_of_result(struct turn *turn)
{
    struct lease *lease = turn->lease;
    const struct line_end *end = &turn->last.end;
    const char *text = arena_adopt(lease->arena, secrets_redact(lease->secrets, end->text));
    if (strlen(text) > TEXT_BYTES_MAX)
        return lease_failure(lease, FINISH_LENGTH, "",
                             "Claude Code wrote more than the %zu MiB that a reply may have",
                             TEXT_BYTES_MAX / MIB);
    if (end->finish == FINISH_DONE)
        return lease_success(lease, text);
    if (end->lost_session)
        return lease_failure(
            lease, FINISH_ERROR, "",
            "Claude Code no longer has session %s, which it keeps under ~/.claude; "
            "`troupe clear` starts a conversation afresh, and a pipeline must be "
            "run again",
            turn->session_id ? turn->session_id : "(unknown)");
    if (end->finish == FINISH_BUDGET)
        return lease_failure(lease, FINISH_BUDGET, "",
                             "Claude Code spent its allowance for this turn (%s); raise the budget "
                             "or max_turn_usd",
                             text);
    if (end->finish == FINISH_LENGTH)
        return lease_failure(lease, FINISH_LENGTH, text,
                             "Claude Code's reply was cut off by its token limit");
    return lease_failure(lease, end->finish, "", "Claude Code failed: %s",
                         *text ? text : finish_names[end->finish]);
}

static const struct turn_end *cut_short(struct lease *lease, const struct turn_end *end)
{
    struct turn_end *copy = COPY(lease->arena, turn_end, end);
    copy->cut_short = true;
    return copy;
}

static const struct turn_end *with_result(struct turn *turn, struct settlement *settlement)
{
    struct lease *lease = turn->lease;
    const struct line_end *end = &turn->last.end;
    struct usage usage = end->usage;
    usage.reported_nanousd = take_cost(turn->claude, end);
    settlement->usage = usage.reported_nanousd.known ? COPY(lease->arena, usage, &usage) : NULL;
    settlement->unbilled = end->lost_session;
    /* In either case it can do no more. */
    if (end->lost_session || end->finish == FINISH_BUDGET)
        stop_child(turn->claude);
    /* A reply that finished before the interrupt arrived has been paid for, so it counts. */
    if (!turn->give_up_ms || end->finish == FINISH_DONE)
        return turn_end_of_result(turn);
    return turn->is_overdue ? cut_short(lease, lease_timed_out(lease)) : NULL;
}

static const struct turn_end *without_result(struct turn *turn, struct settlement *settlement)
{
    struct lease *lease = turn->lease;
    bool went_by_itself = duplex_state(turn->claude->duplex) == DUPLEX_ENDED;
    struct duplex_end end = duplex_stop(&turn->claude->duplex, lease->secrets, lease->arena);
    /* It announces each turn before it calls the model. */
    settlement->unbilled = !end.started || (went_by_itself && end.exited && !turn->has_begun);
    if (turn->give_up_ms)
        return turn->is_overdue ? cut_short(lease, lease_timed_out(lease)) : NULL;
    const struct turn_end *failure =
        lease_failure(lease, FINISH_ERROR, "", "Claude Code %s", end.description);
    return settlement->unbilled ? failure : cut_short(lease, failure);
}

static const struct turn_end *run_turn(struct turn *turn, struct maybe_int allowance_nanousd,
                                       struct settlement *settlement)
{
    struct lease *lease = turn->lease;
    struct error err;
    /* What a step of a sub-pipeline is sent is not known when the run is submitted. */
    EACH (entry, lease_transcript(lease))
        if (attachments_check_reader(entry->attachments, lease->agent, &err) < 0)
            return lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
    if (prepare_child(turn, allowance_nanousd, &err) < 0)
        return lease->mailbox->halted ? NULL
                                      : lease_failure(lease, FINISH_ERROR, "",
                                                      "Claude Code could not start: %s", err.text);
    if (!lease_intend(lease, &(struct msg_proceed){0}))
        return NULL;
    struct duplex *duplex = turn->claude->duplex;
    duplex_send(duplex, line_prompt(invocation_prompt(lease_transcript(lease), lease->arena)));
    turn->calls = tool_calls_create(lease, duplex);
    exchange_lines(turn);
    const struct turn_end *end =
        turn->last.kind ? with_result(turn, settlement) : without_result(turn, settlement);
    line_clear(&turn->last);
    return end;
}

/* Adds what the child spent between turns. If the turn's own cost is unknown, it is charged its
 * whole allowance, which already covers this. */
static void add_stray_cost(const struct turn *turn, struct settlement *settlement)
{
    if (!turn->stray_nanousd || (!settlement->usage && !settlement->unbilled))
        return;
    struct usage usage = settlement->usage ? *settlement->usage : (struct usage){0};
    usage.reported_nanousd =
        known_int(MIN(money_add(usage.reported_nanousd.value, turn->stray_nanousd), NANOUSD_MAX));
    settlement->usage = COPY(turn->lease->arena, usage, &usage);
}

const struct turn_end *claude_take_turn(struct lease *lease, struct claude **kept)
{
    /* The reservation comes before the intent. Otherwise a turn that waited for money, or was
     * refused it, would count as having an unknown outcome. */
    struct msg_proceed grant;
    if (!lease_reserve(lease, &(struct reservation){.step = 1}, &grant))
        return NULL;
    int64_t began_ms = clock_monotonic_ms();
    struct turn turn = {lease, *kept ? g_steal_pointer(kept) : g_new0(struct claude, 1),
                        .session_id = lease->assignment->session_id};
    struct settlement settlement = {.unbilled = true};
    const struct turn_end *end = run_turn(&turn, grant.allowance_nanousd, &settlement);
    add_stray_cost(&turn, &settlement);
    settlement.error = end ? end->error : "it was interrupted";
    settlement.duration_ms = clock_monotonic_ms() - began_ms;
    lease_settle(lease, settlement);
    if (turn.calls)
        tool_calls_end(turn.calls);

    if (turn.claude->duplex && lease->assignment->lasting)
        *kept = g_steal_pointer(&turn.claude);
    /* Claude Code can be slow to exit, so the turn's cost is recorded first. */
    else if (turn.claude->duplex)
        lease_flush(lease);
    claude_close(turn.claude);
    return end;
}
