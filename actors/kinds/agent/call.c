#include "actors/kinds/agent/call.h"

#include <inttypes.h>

#include "actors/kinds/agent/agent_media.h"
#include "actors/kinds/agent/estimate.h"
#include "actors/kinds/agent/key_command.h"
#include "actors/kinds/agent/recorded.h"
#include "actors/kinds/agent/request_sources.h"
#include "actors/kinds/agent/scripted.h"
#include "actors/kinds/agent/truncation.h"
#include "actors/model/ollama.h"
#include "actors/model/retry.h"
#include "actors/model/vendor.h"
#include "common/base/clock.h"
#include "common/pipeline/pipeline.h"

/* No server has a smaller context window, so for a shorter exchange there is no need to ask for its
 * size. */
#define WINDOW_TOKENS_MIN 1024

static void on_text(void *lease, const char *text)
{
    lease_stream(lease, text);
}

static void on_reasoning(void *lease, const char *text)
{
    lease_stream_reasoning(lease, text);
}

static bool redact_in_place(struct lease *lease, const char **text)
{
    const char *before = *text;
    *text = arena_adopt(lease->arena, secrets_redact(lease->secrets, before));
    return !g_str_equal(before, *text);
}

/* A proxy or a broken server can put a request's headers into its reply. */
static void redact_reply(struct lease *lease, struct reply *reply)
{
    bool had_key = redact_in_place(lease, &reply->text);
    for (size_t i = 0; i < reply->calls.count; i++) {
        struct tool_call *call = (struct tool_call *)&reply->calls.items[i];
        had_key |= redact_in_place(lease, &call->id);
        had_key |= redact_in_place(lease, &call->name);
        had_key |= redact_in_place(lease, &call->arguments);
    }
    if (reply->cut_call)
        had_key |= redact_in_place(lease, &reply->cut_call);
    const char *state = reply->state ? reply->state->data : "";
    if (had_key || redact_in_place(lease, &state))
        reply->state = NULL;
}

/* Ollama silently cuts a prompt that does not fit. A reply to part of a prompt is no answer, so it
 * becomes the overflow that other servers would have reported. So does a reply that filled the
 * window, since a larger max_tokens would not help. */
static void refuse_if_truncated(struct attempt *attempt, struct lease *lease, struct http *http,
                                const struct prompt *prompt, const struct call_hooks *hooks)
{
    const struct model *model = &lease->model;
    const struct usage *usage = attempt->usage;
    if (!attempt->reply || !usage || !vendor_quirks(model).truncates_prompts ||
        estimate_tokens_at_most(prompt, lease->fallback) + usage->output_tokens < WINDOW_TOKENS_MIN)
        return;
    int64_t window = ollama_context_tokens(http, model, hooks);
    bool ran_out = window && attempt->reply->stop == STOP_LENGTH &&
                   usage->output_tokens < model->max_tokens &&
                   usage->input_tokens + usage->output_tokens >= window;
    if (!ran_out && !prompt_was_truncated(prompt, usage->input_tokens, window))
        return;
    attempt->outcome = ATTEMPT_OVERFLOW;
    attempt->reply = NULL;
    attempt->error = arena_printf(
        lease->arena,
        "provider %s: the %s does not fit the server's context%s, so the server cut it; start "
        "Ollama with a larger OLLAMA_CONTEXT_LENGTH, or shorten the input",
        model->provider->name, ran_out ? "reply" : "prompt",
        window ? arena_printf(lease->arena, " of %" PRId64 " tokens", window) : "");
}

static struct attempt send_request(struct lease *lease, struct http *http,
                                   const struct prompt *prompt, const char *body)
{
    struct call_hooks hooks = {&lease->wait_hook, lease->deadline_ms, on_text, lease, on_reasoning};
    struct attempt attempt = attempt_with_key(lease, http, &lease->model, body, &hooks);
    refuse_if_truncated(&attempt, lease, http, prompt, &hooks);
    return attempt;
}

/* Sets *sha256 if it comes as far as a request. */
static struct attempt attempt_once(struct lease *lease, struct http *http, struct encoder *encoder,
                                   const struct prompt *prompt, const struct msg_proceed *grant,
                                   const char **sha256)
{
    struct error err;
    /* agent_media_fetch has checked them for the first model, but a fallback may take less. */
    EACH (entry, prompt->entries)
        if (lease->fallback && attachments_check(entry->attachments, &lease->model, &err) < 0)
            return (struct attempt){.outcome = ATTEMPT_FAILED,
                                    .error = arena_text(lease->arena, err.text)};
    struct encoded_request request = encoder_encode(encoder, &lease->model, prompt);
    if (!mailbox_poll(lease->mailbox))
        return (struct attempt){.outcome = ATTEMPT_ABANDONED, .error = "it was interrupted"};
    *sha256 = arena_text(lease->arena, request.sha256.text);
    struct attempt attempt = lease->recorded ? recorded_attempt(lease)
                             : lease->model.script
                                 ? scripted_attempt(lease, grant->script_reply)
                                 : send_request(lease, http, prompt, request.body);
    if (attempt.reply && attempt.reply->state && !attempt.reply->state->portable)
        ((struct provider_state *)attempt.reply->state)->binding =
            prompt_digest(prompt, lease->arena);
    if (attempt.reply)
        redact_reply(lease, (struct reply *)attempt.reply);
    if (attempt.outcome == ATTEMPT_ABANDONED && !lease->mailbox->halted) {
        attempt.outcome = ATTEMPT_FAILED;
        attempt.error = lease_timed_out(lease)->error;
    }
    return attempt;
}

/* Each model counts the prompt in its own way. */
static int64_t tokens_at_most(const struct agent *agent, const struct prompt *prompt,
                              size_t fallback)
{
    return agent_media_tokens_at_most(agent_model(agent, fallback), fallback, prompt,
                                      estimate_tokens_at_most(prompt, fallback));
}

static void set_bounds(struct reservation *reservation, const struct agent *agent,
                       const struct prompt *prompt, struct arena *arena)
{
    struct input_bound *bounds = arena_new(arena, struct input_bound, agent->fallbacks.count);
    for (size_t i = 0; i < agent->fallbacks.count; i++)
        bounds[i].input_tokens = tokens_at_most(agent, prompt, i + 1);
    reservation->input_tokens = tokens_at_most(agent, prompt, 0);
    reservation->fallbacks = (struct input_bound_list){bounds, agent->fallbacks.count};
}

static struct attempt give_up(struct lease *lease, struct attempt last, int64_t attempts)
{
    last.outcome = ATTEMPT_FAILED;
    if (last.retry_after_ms)
        last.error = arena_printf(lease->arena, "%s (it asks for a wait of %" PRId64 " s)",
                                  last.error, (last.retry_after_ms + 999) / 1000);
    if (attempts > 1)
        last.error =
            arena_printf(lease->arena, "%s (tried %" PRId64 " times)", last.error, attempts);
    return last;
}

/* `reservation` lacks only its bounds. */
static struct attempt call(struct lease *lease, struct http *http, struct call_cache *cache,
                           const struct prompt *prompt, struct reservation reservation)
{
    g_autoptr(Arena) arena = arena_create();
    set_bounds(&reservation, lease->agent, prompt, arena);
    struct attempt attempt = {0};
    int64_t attempts = 0;
    struct error err;
    if (!cache->encoder)
        cache->encoder = encoder_create();
    if (agent_media_fetch(lease, lease->agent->model, prompt, &cache->blobs, &err) < 0 ||
        (lease->recorded && recorded_prepare_call(lease, &reservation, &err) < 0) ||
        request_sources_describe(lease, prompt, &reservation, arena, &err) < 0)
        return (struct attempt){.outcome =
                                    lease->mailbox->halted ? ATTEMPT_ABANDONED : ATTEMPT_FAILED,
                                .error = arena_text(lease->arena, err.text)};
    for (struct msg_proceed grant; lease_reserve(lease, &reservation, &grant);) {
        if (grant.gave_up)
            return give_up(lease, attempt, attempts);
        int64_t started_ms = clock_monotonic_ms();
        attempts = grant.attempt;
        struct prompt held = *prompt;
        held.blobs = cache->blobs;
        held.held_tokens = grant.held_tokens;
        const char *sha256 = NULL;
        attempt = attempt_once(lease, http, cache->encoder, &held, &grant, &sha256);
        lease_settle(lease,
                     (struct settlement){.reply = attempt.reply,
                                         .usage = attempt.usage,
                                         .unbilled = !attempt.reply && !attempt.may_be_billed,
                                         .error = attempt.error,
                                         .fault = attempt.fault,
                                         .request_sha256 = sha256,
                                         .too_long = attempt.outcome == ATTEMPT_OVERFLOW,
                                         .retry_after_ms = attempt.retry_after_ms,
                                         .duration_ms = clock_monotonic_ms() - started_ms});
        if (!attempt.fault)
            return attempt;
    }
    return (struct attempt){.outcome = ATTEMPT_ABANDONED};
}

void call_cache_clear(struct call_cache *cache)
{
    g_clear_pointer(&cache->encoder, encoder_destroy);
    g_clear_pointer(&cache->blobs, g_hash_table_unref);
}

struct attempt call_model(struct lease *lease, struct http *http, struct call_cache *cache,
                          const struct prompt *prompt, int64_t step)
{
    return call(lease, http, cache, prompt, (struct reservation){.step = step});
}

struct attempt call_for_summary(struct lease *lease, struct http *http, const struct prompt *prompt,
                                int64_t step, size_t entries)
{
    struct call_cache cache = {0};
    struct attempt attempt =
        call(lease, http, &cache, prompt,
             (struct reservation){
                 .step = step, .purpose = PURPOSE_SUMMARY, .entries = (int64_t)entries});
    call_cache_clear(&cache);
    return attempt;
}
