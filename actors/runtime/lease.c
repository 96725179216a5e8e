#include "actors/runtime/lease.h"

#include <poll.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/limits.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/gate.h"
#include "common/pipeline/pipeline.h"

#define STREAM_INTERVAL_MS 50

/* Takes the first bytes out of the buffer. Caller frees. */
static char *take_redacted(const struct lease *lease, GString *buffer, size_t size)
{
    g_autofree char *raw = g_strndup(buffer->str, size);
    g_string_erase(buffer, 0, (gssize)size);
    return secrets_redact(lease->secrets, raw);
}

static void send_delta(struct lease *lease, const char *text, const char *reasoning)
{
    mailbox_tell(lease->mailbox, (struct msg){.type = MSG_DELTA,
                                              .delta = {lease->call, lease->sent_text_bytes, text,
                                                        .reasoning = reasoning}});
    lease->sent_text_bytes += (int64_t)strlen(text);
    lease->text_due_ms = clock_monotonic_ms() + STREAM_INTERVAL_MS;
}

static void send_streamed(struct lease *lease, size_t reasoning_size, size_t text_size)
{
    if (lease->mailbox->unwatched)
        return;
    /* Once text has come, the reasoning before it is whole. */
    reasoning_size = text_size ? lease->unsent_reasoning->len : reasoning_size;
    if (reasoning_size) {
        g_autofree char *reasoning = take_redacted(lease, lease->unsent_reasoning, reasoning_size);
        send_delta(lease, "", reasoning);
    }
    if (text_size) {
        g_autofree char *text = take_redacted(lease, lease->unsent_text, text_size);
        send_delta(lease, text, NULL);
    }
}

/* How much can be sent without splitting a secret, which would escape redaction. */
static size_t settled_bytes(const struct lease *lease, const GString *buffer)
{
    return secrets_settled_bytes(lease->secrets, buffer->str, buffer->len);
}

void lease_stream_reasoning(struct lease *lease, const char *text)
{
    if (lease->purpose)
        return;
    GString *unsent = g_string_append(lease->unsent_reasoning, text);
    if (unsent->len > PAGE_BYTES)
        g_string_erase(unsent, 0, (gssize)settled_bytes(lease, unsent));
}

void lease_stream(struct lease *lease, const char *text)
{
    if (lease->purpose)
        return;
    g_string_append(lease->unsent_text, text);
    /* What is held back must fit one message. */
    if (lease->unsent_text->len > PAGE_BYTES)
        lease->mailbox->unwatched = false;
}

static bool on_poll(void *context, int *wait_ms)
{
    struct lease *lease = context;
    size_t reasoning_size = settled_bytes(lease, lease->unsent_reasoning);
    size_t text_size = settled_bytes(lease, lease->unsent_text);
    if (clock_monotonic_ms() >= lease->text_due_ms)
        send_streamed(lease, reasoning_size, text_size);
    else if (reasoning_size || text_size)
        *wait_ms = clock_until_ms(lease->text_due_ms, *wait_ms);
    mailbox_before_sleep(lease->mailbox, wait_ms);
    bool was_unwatched = lease->mailbox->unwatched;
    /* This comes last, because a send can use up the socket's wakeup for a message that has
     * arrived. */
    bool goes_on = mailbox_poll(lease->mailbox);
    if (was_unwatched && !lease->mailbox->unwatched)
        *wait_ms = 0;
    return goes_on;
}

/* Adds a page, and fetches those that follow it. */
static bool read_pages(struct lease *lease, struct msg_page page, int64_t excerpt_bytes,
                       GArray *entries, struct arena *arena)
{
    for (;;) {
        g_array_append_vals(entries, page.entries.items, (guint)page.entries.count);
        lease->is_newly_compacted = page.newly_compacted;
        if (!page.more)
            return true;
        struct msg answer = mailbox_ask(
            lease->mailbox, (struct msg){.type = MSG_FETCH, .fetch = {entries->len, excerpt_bytes}},
            arena);
        if (answer.type != MSG_PAGE)
            return false;
        page = answer.page;
    }
}

bool lease_begin(struct lease *lease, struct mailbox *mailbox, const struct host *host,
                 const struct msg_assign *assignment, struct arena *arena)
{
    *lease =
        (struct lease){.mailbox = mailbox,
                       .host = host,
                       .arena = arena,
                       .assignment = assignment,
                       .agent = assignment->agent,
                       .first_call = assignment->first_call,
                       .workspace = arena_adopt(
                           arena, g_canonicalize_filename(assignment->workspace,
                                                          host->workspace ? host->workspace : "/")),
                       .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
                       .secrets = secrets_create(assignment->secret_env),
                       .deadline_ms = clock_monotonic_ms() + assignment->agent->timeout_ms,
                       .wait_hook = {socket_fd(link_socket(mailbox->link)), on_poll, lease},
                       .unsent_text = g_string_new(NULL),
                       .unsent_reasoning = g_string_new(NULL)};
    if (lease->agent->model)
        lease->model = *lease->agent->model;
    return read_pages(lease, *assignment->page, 0, lease->entries, arena);
}

void lease_begin_steps(struct lease *lease)
{
    lease->lasting_arena = lease->arena;
    lease->arena = arena_create();
}

struct entry_list lease_transcript(const struct lease *lease)
{
    return (struct entry_list){(const void *)lease->entries->data, lease->entries->len};
}

struct tool_context lease_tool_context(const struct lease *lease)
{
    return (struct tool_context){.workspace = lease->workspace,
                                 .key_file = lease->host->key_file,
                                 .state_directory = lease->host->state_directory,
                                 .protected = lease->assignment->protected,
                                 .guardian = lease->host->guardian,
                                 .keep_fd = lease->host->worker_lock_fd,
                                 .secrets = lease->secrets,
                                 .wait_hook = &lease->wait_hook,
                                 .deadline_ms = lease->deadline_ms};
}

static bool report(struct lease *lease, struct msg_proceed *grant)
{
    send_streamed(lease, lease->unsent_reasoning->len, lease->unsent_text->len);
    struct msg answer = mailbox_ask(
        lease->mailbox, (struct msg){.type = MSG_REPORT, .report = lease->pending_report},
        lease->arena);
    lease->pending_report = (struct msg_report){0};
    lease->first_call = NULL;
    *grant = answer.proceed;
    return answer.type == MSG_PROCEED;
}

bool lease_flush(struct lease *lease)
{
    return report(lease, &(struct msg_proceed){0});
}

/* Returns NULL, or why the changes could not be saved. */
static const char *save_changes(struct lease *lease)
{
    struct error err;
    if (!lease->save_changes || lease->save_changes(lease, &err) == 0)
        return NULL;
    g_autofree char *why = secrets_redact(lease->secrets, err.text);
    return arena_printf(lease->arena, "the changes to its files cannot be saved: %s", why);
}

/* Looking for changes takes several runs of git, which would cost far more than a read itself. */
static bool may_change_files(const struct lease *lease, const struct action *action)
{
    const struct tool *tool = action_tool(lease->agent, action);
    return !tool || !tool_has_trait(tool, TOOL_ONLY_READS);
}

/* A result is recorded together with the changes that led to it. If those cannot be saved, the
 * result says so, and the model can put it right. */
static const struct action_result *save_result(struct lease *lease, const struct action *action,
                                               const struct action_result *result)
{
    const char *unsaved = may_change_files(lease, action) ? save_changes(lease) : NULL;
    struct action_result *kept = COPY(lease->arena, action_result, result);
    if (unsaved)
        kept->output =
            arena_printf(lease->arena, "%s\n[This turn will fail while %s]", kept->output, unsaved);
    return kept;
}

void lease_end(struct lease *lease, const struct turn_end *end, bool keeps)
{
    const char *unsaved = save_changes(lease);
    if (unsaved && end && end->finish == FINISH_DONE) {
        struct turn_end *failure = COPY(
            lease->arena, turn_end, lease_failure(lease, FINISH_ERROR, end->text, "%s", unsaved));
        failure->cut_short = lease->agent->command != NULL;
        end = failure;
    }
    lease->pending_report.keeps = lease->mailbox->keeps = keeps;
    lease->pending_report.finish = end;
    lease->pending_report.release = !end;
    send_streamed(lease, lease->unsent_reasoning->len, lease->unsent_text->len);
    mailbox_end_lease(lease->mailbox, lease->pending_report);
    if (lease->lasting_arena) {
        arena_merge(lease->lasting_arena, lease->arena);
        lease->arena = g_steal_pointer(&lease->lasting_arena);
    }
    g_array_unref(lease->entries);
    g_string_free(lease->unsent_text, TRUE);
    g_string_free(lease->unsent_reasoning, TRUE);
    secrets_destroy(lease->secrets);
}

/* Takes the call that came with the assignment, if that is enough for this one. */
static bool take_first_call(struct lease *lease, const struct reservation *reservation,
                            struct msg_proceed *grant)
{
    const struct msg_proceed *first = g_steal_pointer(&lease->first_call);
    if (!first || reservation->purpose ||
        (first->held_tokens && reservation->input_tokens > first->held_tokens))
        return false;
    *grant = *first;
    /* Somebody may have begun to watch since. */
    grant->unwatched &= !lease->mailbox->nudged;
    return true;
}

bool lease_reserve(struct lease *lease, const struct reservation *reservation,
                   struct msg_proceed *grant)
{
    int64_t asked_ms = clock_monotonic_ms();
    if (lease->mailbox->unwatched) {
        g_string_truncate(lease->unsent_text, 0);
        g_string_truncate(lease->unsent_reasoning, 0);
    }
    bool granted = take_first_call(lease, reservation, grant);
    if (!granted) {
        lease->pending_report.reserve = reservation;
        granted = report(lease, grant);
    }
    /* Time spent waiting for a budget or a rate limit does not count against the turn's timeout. */
    lease->deadline_ms += clock_monotonic_ms() - asked_ms;
    lease->call = grant->call;
    lease->purpose = reservation->purpose;
    if (grant->call && lease->agent->model) {
        lease->fallback = MIN((size_t)grant->fallback, lease->agent->fallbacks.count);
        lease->model = *agent_model(lease->agent, lease->fallback);
        lease->model.max_tokens = grant->max_tokens ? grant->max_tokens : lease->model.max_tokens;
    }
    lease->mailbox->unwatched = grant->unwatched;
    lease->sent_text_bytes = lease->text_due_ms = 0;
    return granted;
}

bool lease_permit(struct lease *lease, const struct foreign_call *call, struct msg_proceed *grant)
{
    lease->pending_report.permit = call;
    lease->mailbox->nudged = false;
    return report(lease, grant);
}

bool lease_ask(struct lease *lease, const struct server_question *question,
               struct msg_proceed *answer)
{
    /* In case a nudge is lost. */
    static const int64_t ask_again_ms = 10000;
    int64_t asked_ms = clock_monotonic_ms();
    lease->pending_report.question = question;
    for (;;) {
        lease->pending_report.awaits_answer = true;
        lease->mailbox->nudged = false;
        if (!report(lease, answer))
            return false;
        if (!answer->pending)
            break;
        mailbox_await_nudge(lease->mailbox, clock_monotonic_ms() + ask_again_ms);
    }
    lease->deadline_ms += clock_monotonic_ms() - asked_ms;
    return true;
}

bool lease_observe(struct lease *lease, const struct foreign_call *call)
{
    lease->pending_report.observed = call;
    if (call->result)
        save_changes(lease);
    return lease_flush(lease);
}

bool lease_intend_action(struct lease *lease, size_t number, struct msg_proceed *grant)
{
    lease->pending_report.action = (int64_t)number;
    return lease_intend(lease, grant);
}

bool lease_report_results(struct lease *lease, struct action_list of_step,
                          struct numbered_result_list results)
{
    struct numbered_result *kept = arena_new(lease->arena, struct numbered_result, results.count);
    bool is_saved = false;
    for (size_t i = 0; i < results.count; i++) {
        kept[i] = results.items[i];
        const struct action *action = &of_step.items[kept[i].action - 1];
        if (!is_saved)
            kept[i].result = save_result(lease, action, kept[i].result);
        is_saved |= may_change_files(lease, action);
    }
    lease->pending_report.results = (struct numbered_result_list){kept, results.count};
    return lease_flush(lease);
}

bool lease_intend(struct lease *lease, struct msg_proceed *grant)
{
    lease->pending_report.intent = true;
    return report(lease, grant);
}

bool lease_read_again(struct lease *lease)
{
    if (!lease_flush(lease))
        return false;
    g_array_set_size(lease->entries, 0);
    if (lease->lasting_arena) {
        arena_destroy(lease->arena);
        lease->arena = arena_create();
    }
    return read_pages(lease, (struct msg_page){.more = true}, 0, lease->entries, lease->arena);
}

bool lease_trim(struct lease *lease, size_t first_kept)
{
    lease->pending_report.trim = (int64_t)first_kept;
    return lease_read_again(lease);
}

bool lease_shorten(struct lease *lease, size_t before, int64_t max_bytes)
{
    lease->pending_report.shorten =
        COPY(lease->arena, shortening, (&(struct shortening){(int64_t)before, max_bytes}));
    return lease_read_again(lease);
}

bool lease_read_excerpts(struct lease *lease, int64_t bytes, struct entry_list *entries,
                         struct arena *arena)
{
    GArray *read = g_array_new(FALSE, FALSE, sizeof(struct entry));
    bool is_whole = lease_flush(lease) &&
                    read_pages(lease, (struct msg_page){.more = true}, bytes, read, arena);
    entries->count = read->len;
    entries->items = arena_adopt(arena, g_array_free(read, FALSE));
    return is_whole;
}

static const char *redact(struct lease *lease, const char *text)
{
    return text ? arena_adopt(lease->arena, secrets_redact(lease->secrets, text)) : NULL;
}

void lease_settle(struct lease *lease, struct settlement settlement)
{
    settlement.call = lease->call;
    settlement.purpose = lease->purpose;
    settlement.error = redact(lease, settlement.error);
    lease->pending_report.settle = COPY(lease->arena, settlement, &settlement);
}

static void add_entry(struct lease *lease, struct entry entry)
{
    /* The broker assigns the real id. This one only says that the entry is the latest. */
    entry.id = SHAPE_INT_MAX;
    lease->is_newly_compacted = false;
    g_array_append_val(lease->entries, entry);
}

void lease_add_decision(struct lease *lease, const struct reply *reply, const struct usage *usage,
                        const struct decision *decision)
{
    lease->pending_report.decision = decision;
    add_entry(lease, (struct entry){.role = ROLE_ASSISTANT,
                                    .reply = reply,
                                    .usage = usage,
                                    .fallback = (int64_t)lease->fallback,
                                    .decision = decision});
}

void lease_add_recorded_result(struct lease *lease, const struct action *action,
                               const struct action_result *result)
{
    add_entry(lease, (struct entry){.role = ROLE_TOOL,
                                    .text = result->output,
                                    .attachments = result->attachments,
                                    .call_id = action->id,
                                    .is_error = result->outcome != OUTCOME_OK,
                                    .done = result->done});
}

bool lease_add_result(struct lease *lease, const struct action *action,
                      const struct action_result *result)
{
    if (lease->pending_report.result && !lease_flush(lease))
        return false;
    lease->pending_report.result = save_result(lease, action, result);
    lease_add_recorded_result(lease, action, lease->pending_report.result);
    return true;
}

void lease_add_note(struct lease *lease, const struct note *note)
{
    lease->pending_report.note = COPY(lease->arena, note, note);
    add_entry(lease, (struct entry){.role = ROLE_USER, .text = note->text, .note = true});
}

const struct turn_end *lease_success(struct lease *lease, const char *text)
{
    struct turn_end *end = arena_new(lease->arena, struct turn_end, 1);
    *end = (struct turn_end){FINISH_DONE, text};
    return end;
}

const struct turn_end *lease_timed_out(struct lease *lease)
{
    return lease_failure(lease, FINISH_ERROR, "", "its turn took more than %g s; raise timeout_s",
                         (double)lease->agent->timeout_ms / 1000);
}

const struct turn_end *lease_failure(struct lease *lease, enum finish finish, const char *text,
                                     const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);
    struct turn_end *end = arena_new(lease->arena, struct turn_end, 1);
    struct error line; /* which bounds its length */
    error_set(&line, "%s", redact(lease, cause));
    *end = (struct turn_end){finish, text, arena_text(lease->arena, line.text)};
    return end;
}
