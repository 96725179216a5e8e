#include "actors/web/stories.h"

#define STORIES_MAX 32

struct kept {
    char *run;
    struct story *story;
};

struct stories {
    GPtrArray *kept; /* the most recently read is last */
};

static void free_kept(void *pointer)
{
    struct kept *kept = pointer;
    g_free(kept->run);
    story_destroy(kept->story);
    g_free(kept);
}

struct stories *stories_create(void)
{
    struct stories *stories = g_new(struct stories, 1);
    stories->kept = g_ptr_array_new_with_free_func(free_kept);
    return stories;
}

void stories_destroy(struct stories *stories)
{
    if (stories)
        g_ptr_array_unref(stories->kept);
    g_free(stories);
}

static struct kept *take(struct stories *stories, const char *run)
{
    for (guint i = 0; i < stories->kept->len; i++)
        if (g_str_equal(((struct kept *)stories->kept->pdata[i])->run, run))
            return g_ptr_array_steal_index(stories->kept, i);
    return NULL;
}

struct story *stories_get(struct stories *stories, const char *run)
{
    struct kept *kept = take(stories, run);
    if (!kept) {
        kept = g_new(struct kept, 1);
        *kept = (struct kept){g_strdup(run), story_create()};
    }
    if (stories->kept->len == STORIES_MAX)
        g_ptr_array_remove_index(stories->kept, 0);
    g_ptr_array_add(stories->kept, kept);
    return kept->story;
}

void stories_note(struct stories *stories, const struct record *record)
{
    struct kept *kept = record->type == RECORD_RUN_STARTED ? take(stories, record->run) : NULL;
    if (kept)
        free_kept(kept);
}
