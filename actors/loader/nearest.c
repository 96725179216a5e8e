#include "actors/loader/nearest.h"

#include "common/base/limits.h"

struct letters {
    gunichar at[NAME_BYTES_MAX];
    size_t count;
};

static struct letters letters_of(const char *word)
{
    struct letters letters = {0};
    for (; *word && letters.count < G_N_ELEMENTS(letters.at); word = g_utf8_next_char(word))
        letters.at[letters.count++] = g_unichar_tolower(g_utf8_get_char(word));
    return letters;
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(const struct letters *a, const struct letters *b)
{
    size_t edits[NAME_BYTES_MAX + 1][NAME_BYTES_MAX + 1];
    for (size_t i = 0; i <= NAME_BYTES_MAX; i++)
        edits[i][0] = edits[0][i] = i;
    for (size_t i = 1; i <= a->count; i++) {
        for (size_t j = 1; j <= b->count; j++) {
            size_t least = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            least = MIN(least, edits[i - 1][j - 1] + (a->at[i - 1] != b->at[j - 1]));
            if (i > 1 && j > 1 && a->at[i - 1] == b->at[j - 2] && a->at[i - 2] == b->at[j - 1])
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return edits[a->count][b->count];
}

void nearest_offer(struct nearest *nearest, const char *valid)
{
    struct letters typed = letters_of(nearest->word);
    struct letters offered = letters_of(valid);
    size_t distance = edit_distance(&typed, &offered);
    /* A word that stops short, like api_key for api_key_env, is as near as one slip. */
    if (typed.count >= 4 && g_str_has_prefix(valid, nearest->word))
        distance = MIN(distance, 1);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = valid;
        nearest->distance = distance;
    }
    if (nearest->count < NEAREST_LISTED_MAX)
        nearest->listed[nearest->count] = valid;
    nearest->count++;
}

const char *nearest_advice(const struct nearest *nearest, struct arena *arena)
{
    g_assert(nearest->best);
    if (nearest->distance <= MAX(letters_of(nearest->word).count / 3, 1))
        return arena_printf(arena, "did you mean \"%s\"?", nearest->best);
    g_autofree char *all = g_strjoinv(", ", (char **)nearest->listed);
    return arena_printf(arena, "the nearest is \"%s\", of: %s%s", nearest->best, all,
                        nearest->count > NEAREST_LISTED_MAX ? ", ..." : "");
}
