#include "actors/kinds/agent/context.h"

#include "actors/kinds/agent/compaction.h"
#include "actors/kinds/agent/estimate.h"
#include "actors/kinds/agent/summary.h"
#include "actors/kinds/agent/trim.h"
#include "common/pipeline/prompt_size.h"

/* A trim leaves this share of the transcript, so that the provider's cache serves many steps before
 * the next trim. */
#define TRIM_SHARE 0.5
/* With less room than this part of the window, an agent would compact at nearly every step. */
#define ROOM_DIVISOR 8
#define QUOTED_BYTES_MIN 2000
#define SUMMARY_BYTES_MAX 12000

/* The sizes that one compaction works to, in the bytes of estimate_entry_size. */
struct sizes {
    int64_t room;   /* for the movable part of the transcript; 0 if there is too little */
    int64_t quoted; /* of transcript, in one request for a summary */
};

static struct prompt prompt_of(const struct context *context, struct arena *arena)
{
    struct lease *lease = context->lease;
    for (guint i = 0; context->tools_may_differ && i < lease->entries->len; i++) {
        struct entry *entry = &g_array_index(lease->entries, struct entry, i);
        if (entry->id < lease->mailbox->lease)
            entry->fallback = COUNT_BOUNDS_NO_MODEL;
    }
    struct prompt prompt = context->base_prompt;
    prompt.entries = context->reasoner->format_transcript(lease_transcript(context->lease), arena);
    return prompt;
}

/* The window is that of the model called last, which may be a fallback. */
static int64_t limit_tokens(const struct lease *lease)
{
    return prompt_limit_tokens(lease->agent, &lease->model);
}

static int64_t last_counted_tokens(struct entry_list entries)
{
    for (size_t i = entries.count; i-- > 0;)
        if (entries.items[i].usage)
            return entries.items[i].usage->input_tokens;
    return 0;
}

static struct sizes sizes_for(const struct context *context, const struct prompt *prompt,
                              bool was_refused)
{
    int64_t limit = limit_tokens(context->lease);
    int64_t size = estimate_prompt_size(prompt);
    int64_t movable = compaction_movable_size(lease_transcript(context->lease));
    int64_t fixed = size - movable;
    /* The provider's counts show how many bytes of this text make a token. They are void once the
     * transcript changes, so the room is kept within what a successor would estimate without them.
     */
    int64_t window =
        (int64_t)((double)limit * (double)size / (double)estimate_tokens_likely(prompt));
    int64_t room = MIN(window, limit * LIKELY_BYTES_PER_TOKEN) - fixed;
    if (room <= window / ROOM_DIVISOR)
        room = window - fixed > window / ROOM_DIVISOR ? window - fixed : 0;
    if (was_refused) {
        room = MIN(room ? room : movable, movable * 2 / 3);
        room = movable > size / ROOM_DIVISOR ? room : 0;
        window = MIN(window ? window : size, size);
    }
    /* A summary's request lacks the framing that makes many small entries seem large, and needs
     * room for its own instructions. */
    int64_t quoted = MIN(window * 2 / 3, limit ? limit * LIKELY_BYTES_PER_TOKEN : INT64_MAX);
    return (struct sizes){room, MAX(quoted - SUMMARY_FRAMING_BYTES, QUOTED_BYTES_MIN)};
}

static enum context_fit frees_little(const struct lease *lease, const char *refusal,
                                     const char *why, struct error *err)
{
    if (refusal)
        error_set(err, "%s (compacting its context frees too little: %s)", refusal, why);
    else
        error_set(err, "compacting its context frees too little: %s; %s", why,
                  lease->agent->context_tokens ? "raise context_tokens"
                                               : "use a model with a larger context window");
    return CONTEXT_FAILED;
}

/* The broker replaces the entries in the same commit that records the reply. */
static enum context_fit summarise(const struct context *context, int64_t step, size_t most,
                                  struct sizes *sizes, struct error *err)
{
    struct lease *lease = context->lease;
    g_autoptr(Arena) arena = arena_create();
    struct entry_list entries;
    if (!lease_read_excerpts(lease, SUMMARY_EXCERPT_BYTES, &entries, arena))
        return CONTEXT_HALTED;
    /* Half of the output cap is left for reasoning, and for a model that writes more than asked. */
    int64_t summary_bytes = MIN(MIN(sizes->room / 6, SUMMARY_BYTES_MAX),
                                lease->model.max_tokens * LIKELY_BYTES_PER_TOKEN / 2);
    for (;; sizes->quoted /= 2) {
        size_t count = summary_extent(entries, MIN(most, entries.count), sizes->quoted);
        struct prompt prompt = summary_prompt(lease->agent->instructions, entries, count,
                                              sizes->quoted, summary_bytes, arena);
        struct attempt attempt = call_for_summary(lease, context->http, &prompt, step, count);
        if (attempt.reply)
            return lease_read_again(lease) ? CONTEXT_FITS : CONTEXT_HALTED;
        if (attempt.outcome == ATTEMPT_ABANDONED)
            return CONTEXT_HALTED;
        if (attempt.outcome != ATTEMPT_OVERFLOW || sizes->quoted < QUOTED_BYTES_MIN) {
            error_set(err, "its context could not be summarised: %s", attempt.error);
            return CONTEXT_FAILED;
        }
    }
}

static enum context_fit apply(const struct context *context, int64_t step, struct compaction next,
                              struct sizes *sizes, struct error *err)
{
    if (next.kind == COMPACTION_SUMMARISE)
        return summarise(context, step, next.before, sizes, err);
    bool goes_on = next.kind == COMPACTION_DROP
                       ? lease_trim(context->lease, next.before)
                       : lease_shorten(context->lease, next.before, next.max_bytes);
    return goes_on ? CONTEXT_FITS : CONTEXT_HALTED;
}

static enum context_fit compact(const struct context *context, int64_t step, struct sizes sizes,
                                const char *refusal, struct error *err)
{
    struct lease *lease = context->lease;
    if (!sizes.room) {
        /* An estimate is no reason to stop: only the provider knows that it is too long. */
        if (!refusal && last_counted_tokens(lease_transcript(lease)) <= limit_tokens(lease))
            return CONTEXT_FITS;
        return frees_little(lease, refusal, "the instructions, tools and task fill it", err);
    }
    for (bool has_changed = false;; has_changed = true) {
        struct compaction next =
            compaction_next(lease_transcript(lease), sizes.room, refusal != NULL);
        if (!next.kind)
            return refusal && !has_changed
                       ? frees_little(lease, refusal, "the latest step fills it", err)
                       : CONTEXT_FITS;
        enum context_fit fit = apply(context, step, next, &sizes, err);
        if (fit != CONTEXT_FITS)
            return fit;
        if (next.kind == COMPACTION_SUMMARISE && compaction_note_size(lease_transcript(lease)) >
                                                     MAX(sizes.room * 2 / 3, QUOTED_BYTES_MIN))
            return frees_little(lease, refusal, "the summary fills it", err);
    }
}

/* Leaves `share` of the transcript. */
static enum context_fit trim(struct lease *lease, double share, const char *refusal,
                             struct error *err)
{
    size_t cut = trim_cut_point(lease_transcript(lease), share);
    if (cut)
        return lease_trim(lease, cut) ? CONTEXT_FITS : CONTEXT_HALTED;
    if (refusal)
        error_set(err, "%s", refusal);
    return refusal ? CONTEXT_FAILED : CONTEXT_FITS;
}

/* `refusal` is the provider's error if it has refused the prompt as too long, or NULL. */
static enum context_fit make_room(const struct context *context, int64_t step, const char *refusal,
                                  struct error *err)
{
    struct lease *lease = context->lease;
    int64_t limit = limit_tokens(lease);
    if (!limit && !refusal)
        return CONTEXT_FITS;
    g_autoptr(Arena) arena = arena_create();
    struct prompt prompt = prompt_of(context, arena);
    int64_t tokens = estimate_tokens_likely(&prompt);
    bool is_trimmed = lease->agent->context == CONTEXT_MODE_TRIM;
    /* The previous actor may have died halfway through compacting. */
    if (!refusal && tokens <= limit && (is_trimmed || !lease->is_newly_compacted))
        return CONTEXT_FITS;
    if (is_trimmed)
        return trim(lease, refusal ? TRIM_SHARE : TRIM_SHARE * (double)limit / (double)tokens,
                    refusal, err);
    return compact(context, step, sizes_for(context, &prompt, refusal != NULL), refusal, err);
}

enum context_fit context_fit(const struct context *context, int64_t step, struct error *err)
{
    return make_room(context, step, NULL, err);
}

struct attempt context_call_model(const struct context *context, int64_t step)
{
    struct lease *lease = context->lease;
    g_autofree char *refusal = NULL; /* a copy, since making room frees the lease's recent memory */
    for (;;) {
        struct error err;
        enum context_fit fit = make_room(context, step, refusal, &err);
        if (fit == CONTEXT_HALTED)
            return (struct attempt){.outcome = ATTEMPT_ABANDONED};
        if (fit == CONTEXT_FAILED)
            return (struct attempt){.outcome = ATTEMPT_FAILED,
                                    .error = arena_text(lease->arena, err.text)};
        g_autoptr(Arena) arena = arena_create();
        struct prompt prompt = prompt_of(context, arena);
        struct attempt attempt = call_model(lease, context->http, context->cache, &prompt, step);
        if (attempt.outcome != ATTEMPT_OVERFLOW)
            return attempt;
        g_free(refusal);
        refusal = g_strdup(attempt.error);
    }
}
