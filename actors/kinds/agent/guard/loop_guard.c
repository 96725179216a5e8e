#include "actors/kinds/agent/guard/loop_guard.h"

#include <glib.h>
#include <string.h>

#include "actors/kinds/agent/guard/output.h"
#include "actors/kinds/agent/guard/signature.h"
#include "common/base/sha256.h"
#include "common/base/text.h"

#define STEPS_QUOTED_MAX 3
#define CALLS_REMEMBERED 256
#define WORDS_REMEMBERED 100000
#define WORD_SEPARATORS " \t\n:"
#define LABEL_BYTES_MAX 160

/* In the order in which they explain a loop best. */
enum measure { BY_SIGNATURE, BY_CATEGORY, BY_OUTPUT, MEASURE_COUNT };

/* The first 64 bits of a SHA-256. Digests are added together, so that a step's calls match in any
 * order. */
typedef guint64 digest;

struct step_summary {
    bool has_new_words;
    digest marks[MEASURE_COUNT]; /* 0 never counts as a repeat */
    char label[LABEL_BYTES_MAX + sizeof "..."];
};

struct call {
    digest signature, output;
};

struct loop_guard {
    struct step_summary steps[LOOP_CYCLE_STEPS_MAX + 1]; /* the newest first */
    /* How many steps in a row have matched the one a cycle earlier, by the cycle's length. */
    size_t matches[MEASURE_COUNT][LOOP_CYCLE_STEPS_MAX + 1];
    struct call calls[CALLS_REMEMBERED]; /* a ring */
    size_t next_call;
    GHashTable *words; /* hashes of the words that each category of call has returned */
    char *explanation;
};

struct loop {
    enum measure measure;
    size_t length;
    size_t repeats;
};

struct loop_guard *loop_guard_create(void)
{
    struct loop_guard *guard = g_new0(struct loop_guard, 1);
    guard->words = g_hash_table_new(NULL, NULL);
    return guard;
}

void loop_guard_destroy(struct loop_guard *guard)
{
    if (!guard)
        return;
    g_hash_table_unref(guard->words);
    g_free(guard->explanation);
    g_free(guard);
}

static digest digest_of(const char *text)
{
    struct sha256_text hex = sha256_of_text(text);
    hex.text[2 * sizeof(digest)] = '\0';
    return g_ascii_strtoull(hex.text, NULL, 16);
}

/* Stores the call. Returns whether the same call had a different result the last time. */
static bool remember(struct loop_guard *guard, struct call call)
{
    for (size_t i = 0; i < CALLS_REMEMBERED; i++) {
        if (guard->calls[i].signature == call.signature) {
            bool has_changed = guard->calls[i].output != call.output;
            guard->calls[i] = call;
            return has_changed;
        }
    }
    guard->calls[guard->next_call++ % CALLS_REMEMBERED] = call;
    return false;
}

/* Whether the output has a word that no call of this category has returned before. A search's
 * options add line numbers and "./" to the same findings, so those do not count. */
static bool has_new_words(struct loop_guard *guard, const char *category, const char *output)
{
    if (output_is_silence(output))
        return false;
    if (g_hash_table_size(guard->words) > WORDS_REMEMBERED)
        g_hash_table_remove_all(guard->words);
    bool is_search = category_is_search(category), has_new = false;
    guint salt = g_str_hash(category);
    g_autofree char *text = g_strdup(output);
    char *rest = NULL;
    for (char *word = strtok_r(text, WORD_SEPARATORS, &rest); word;
         word = strtok_r(NULL, WORD_SEPARATORS, &rest)) {
        word += is_search ? strspn(word, G_CSET_DIGITS "./") : 0;
        has_new |=
            *word && g_hash_table_add(guard->words, GUINT_TO_POINTER(salt ^ g_str_hash(word)));
    }
    return has_new;
}

static void set_label(struct step_summary *step, const char *signature)
{
    size_t length = text_fit(signature, LABEL_BYTES_MAX);
    g_snprintf(step->label, sizeof step->label, "%.*s%s", (int)length, signature,
               signature[length] ? "..." : "");
}

/* Makes it the newest step, with its marks. */
static struct step_summary *add_step(struct loop_guard *guard, const struct observation *actions,
                                     size_t count)
{
    struct step_summary *step = guard->steps;
    memmove(step + 1, step, LOOP_CYCLE_STEPS_MAX * sizeof *step);
    *step = (struct step_summary){.marks[BY_SIGNATURE] = 1};
    for (const struct observation *action = actions; count--; action++) {
        digest signature = digest_of(action->signature);
        step->marks[BY_SIGNATURE] += signature;
        step->marks[BY_CATEGORY] += action->category ? digest_of(action->category) : signature;
        step->marks[BY_OUTPUT] += digest_of(action->output);
    }
    return step;
}

static bool is_like_earlier(const struct loop_guard *guard, enum measure measure, size_t steps_back)
{
    digest mark = guard->steps[0].marks[measure];
    return mark && mark == guard->steps[steps_back].marks[measure];
}

/* Returns whether the step made progress: it waited, or a result has changed. */
static bool read_step(struct loop_guard *guard, const struct observation *actions, size_t count,
                      struct step_summary *step)
{
    bool has_changed = false;
    bool is_substantial = true;
    for (const struct observation *action = actions; count--; action++) {
        g_autofree char *untimed = output_without_timings(action->output);
        struct call call = {digest_of(action->signature), digest_of(untimed)};
        has_changed |= remember(guard, call) || signature_waits(action->signature);
        step->has_new_words |= action->category && has_new_words(guard, action->category, untimed);
        is_substantial &= output_is_substantial(action->output);
        if (action == actions)
            set_label(step, action->signature);
    }
    /* An edit's "ok" beside the same failing test is a new attempt, not the same answer. */
    if (!is_substantial)
        step->marks[BY_OUTPUT] = 0;
    return has_changed;
}

static struct loop count_repeats(struct loop_guard *guard, bool has_changed)
{
    struct loop worst = {0};
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        for (size_t length = 1; length <= LOOP_CYCLE_STEPS_MAX; length++) {
            size_t *matches = &guard->matches[measure][length];
            bool is_repeat = !has_changed && is_like_earlier(guard, measure, length) &&
                             !(measure == BY_CATEGORY && guard->steps[0].has_new_words);
            *matches = is_repeat ? *matches + 1 : 0;
            size_t repeats = *matches / length + 1;
            if (repeats > worst.repeats)
                worst = (struct loop){measure, length, repeats};
        }
    }
    return worst;
}

static char *explain(const struct loop_guard *guard, struct loop loop)
{
    static const char *const findings[MEASURE_COUNT] = {
        [BY_SIGNATURE] = "You made the same calls and got the same results",
        [BY_CATEGORY] = "You made nearly the same calls, differing only in options or spelling,",
        [BY_OUTPUT] = "Your calls differed, but got the same results",
    };
    if (loop.length == 1 && !*guard->steps[0].label)
        return g_strdup_printf("You called no tool and did not finish, %zu times in a row. Call a "
                               "tool, or give your final answer.",
                               loop.repeats);
    GString *text = g_string_new(findings[loop.measure]);
    g_string_append_printf(text, " %zu times in a row, most recently: ", loop.repeats);
    if (loop.length > STEPS_QUOTED_MAX)
        g_string_append_printf(text, "a cycle of %zu steps that ends with ", loop.length);
    for (size_t i = MIN(loop.length, STEPS_QUOTED_MAX); i-- > 0;) {
        const char *label = guard->steps[i].label;
        g_string_append_printf(text, "%s%s", *label ? label : "no call", i ? ", then " : ". ");
    }
    g_string_append(text, "Try a different approach, or finish with what you have.");
    return g_string_free(text, FALSE);
}

enum loop_verdict loop_guard_observe(struct loop_guard *guard, const struct observation *actions,
                                     size_t count)
{
    struct step_summary *step = add_step(guard, actions, count);
    struct loop loop = count_repeats(guard, read_step(guard, actions, count, step));
    g_clear_pointer(&guard->explanation, g_free);
    if (loop.repeats < LOOP_WARN_REPEATS)
        return LOOP_FINE;
    guard->explanation = explain(guard, loop);
    return loop.repeats < LOOP_STOP_REPEATS ? LOOP_WARN : LOOP_STOP;
}

bool loop_guard_skim(struct loop_guard *guard, const struct observation *actions, size_t count)
{
    add_step(guard, actions, count);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        for (size_t steps_back = 1; steps_back <= LOOP_CYCLE_STEPS_MAX; steps_back++)
            if (is_like_earlier(guard, measure, steps_back))
                return true;
    return false;
}

const char *loop_guard_explain(const struct loop_guard *guard)
{
    return guard->explanation ? guard->explanation : "";
}
