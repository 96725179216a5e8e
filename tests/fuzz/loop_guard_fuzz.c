/* The loop guard. Each line is a step, with "SIGNATURE\tCATEGORY\tOUTPUT" for each action and "\f"
 * between them. No verdict comes early, and a step that repeats for ever is stopped. */
#include "actors/kinds/agent/guard/loop_guard.h"
#include "actors/kinds/agent/guard/output.h"
#include "actors/kinds/agent/guard/signature.h"
#include "tests/fuzz/fuzz.h"

#define STEPS_MAX 16
#define ACTIONS_MAX 3
#define EXPLANATION_BYTES_MAX 1024

static struct observation read_action(const char *text, struct arena *arena)
{
    char *rest = arena_text(arena, text);
    const char *signature = strsep(&rest, "\t");
    const char *category = strsep(&rest, "\t");
    /* An output can have lines too. */
    const char *output = rest ? g_strdelimit(rest, "\v", '\n') : "";
    g_autofree char *untimed = output_without_timings(output);
    REQUIRE(is_text(untimed) && strlen(untimed) <= strlen(output));
    return (struct observation){signature, category && *category ? category : NULL, output};
}

static enum loop_verdict observe(struct loop_guard *guard, const struct observation *actions,
                                 size_t count)
{
    enum loop_verdict verdict = loop_guard_observe(guard, actions, count);
    const char *explanation = loop_guard_explain(guard);
    REQUIRE(is_text(explanation) && strlen(explanation) <= EXPLANATION_BYTES_MAX);
    REQUIRE((verdict == LOOP_FINE) == (*explanation == '\0'));
    return verdict;
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct loop_guard *guard = loop_guard_create();
    g_auto(GStrv) steps = g_strsplit(fuzz_text(input, arena), "\n", STEPS_MAX);
    struct observation actions[ACTIONS_MAX];
    size_t count = 0;
    enum loop_verdict verdict = LOOP_FINE;
    for (size_t step = 0; steps[step]; step++) {
        g_auto(GStrv) texts = g_strsplit(steps[step], "\f", ACTIONS_MAX);
        for (count = 0; texts[count]; count++)
            actions[count] = read_action(texts[count], arena);
        enum loop_verdict before = verdict;
        verdict = observe(guard, actions, count);
        REQUIRE(verdict == LOOP_FINE || step + 1 >= LOOP_WARN_REPEATS);
        REQUIRE(verdict != LOOP_STOP || (step + 1 >= LOOP_STOP_REPEATS && before != LOOP_FINE));
    }
    /* One action only: the same call twice in a step, with two results, counts as progress. */
    for (int i = 0; i < LOOP_STOP_REPEATS; i++)
        verdict = observe(guard, actions, MIN(count, 1));
    REQUIRE(verdict == LOOP_STOP || (count && signature_waits(actions[0].signature)));
    loop_guard_destroy(guard);
}
