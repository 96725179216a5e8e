#include "broker/core/transcript.h"

#include "common/each.h"
#include "common/limits.h"

const struct utterance **conversation_up_to(const struct utterance *last, struct arena *arena)
{
    const struct utterance **conversation =
        arena_new(arena, const struct utterance *, (size_t)last->depth);
    for (; last; last = last->parent)
        conversation[last->depth - 1] = last;
    return conversation;
}

struct pager {
    GArray *entries;
    size_t to_skip;
    size_t bytes;
    bool more;
};

static void offer(struct pager *pager, const struct entry *entry)
{
    if (pager->to_skip) {
        pager->to_skip--;
    } else if (pager->bytes > PAGE_BYTES) {
        pager->more = true;
    } else {
        g_array_append_vals(pager->entries, entry, 1);
        pager->bytes += shape_packed_size(entry_shape(), entry);
    }
}

static void offer_own_entries(struct pager *pager, const struct turn *turn)
{
    EACH_IN (const struct entry, entry, turn->entries)
        offer(pager, entry);
}

/* A participant sees its own turns step by step, and of the others only what they said. */
static void offer_utterance(struct pager *pager, const struct agent *reader,
                            const struct utterance *utterance)
{
    const struct agent *author = utterance->turn ? utterance->turn->activation->agent : NULL;
    if (author == reader && reader->model)
        offer_own_entries(pager, utterance->turn);
    else
        offer(pager, &(struct entry){.id = utterance->id,
                                     .role = ROLE_USER,
                                     .agent = author ? author->name : NULL,
                                     .text = utterance->text});
}

struct msg_page transcript_page(const struct turn *turn, size_t from, struct arena *arena)
{
    const struct agent *reader = turn->activation->agent;
    const struct utterance *input = turn->activation->input;
    const struct utterance **conversation = conversation_up_to(input, arena);
    bool reads_only_the_last = reader->command && !reader->input_json;

    struct pager pager = {g_array_new(FALSE, FALSE, sizeof(struct entry)), from};
    for (int64_t i = reads_only_the_last ? input->depth - 1 : 0; i < input->depth; i++)
        offer_utterance(&pager, reader, conversation[i]);
    offer_own_entries(&pager, turn);

    size_t count = pager.entries->len;
    return (struct msg_page){{arena_adopt(arena, g_array_free(pager.entries, FALSE)), count},
                             pager.more};
}
