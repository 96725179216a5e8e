#include "broker/core/state/transcript.h"

#include <string.h>

#include "broker/core/state/scope.h"
#include "common/base/each.h"
#include "common/base/text.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/prompts.h"

const struct message **conversation_up_to(const struct message *last, struct arena *arena)
{
    const struct message **conversation =
        arena_new(arena, const struct message *, (size_t)last->depth);
    for (; last && last->depth; last = last->parent)
        conversation[last->depth - 1] = last;
    return conversation;
}

/* The entries that one participant is sent. */
struct view {
    GArray *entries;
    const struct turn *turn;
    const struct turn *answerer; /* the turn that directly followed the message in hand, or NULL */
    int64_t unbound_before;      /* entries with a lower id lose their provider state */
    bool noted;                  /* the trim's note has been added */
    struct arena *arena;
};

/* A provider counts and signs a reply together with all that came before it. After a trim or an
 * edit that prefix is no longer sent, so the count is wrong and the signature would be refused. */
static void unbind(struct entry *entry, struct arena *arena)
{
    struct reply *reply = arena_new(arena, struct reply, 1);
    *reply = *entry->reply;
    reply->state = reply->state && reply->state->portable ? reply->state : NULL;
    entry->reply = reply;
    entry->usage = NULL;
}

/* The message that says what the turn is for, which a trim must keep. */
static const struct message *anchor_of(const struct turn *turn)
{
    const struct activation *activation = turn->activation;
    if (!run_is_conversation(activation->run))
        return activation->messages.input;
    return turn->input->source == PROMPT_EVERY ? activation->messages.task : turn->input;
}

static bool is_pinned(const struct turn *turn, int64_t id)
{
    return id == turn->activation->run->conversation.task->id || id == turn->input->id ||
           id == anchor_of(turn)->id;
}

static void add(struct view *view, struct entry entry)
{
    const struct record_context_trimmed *trim = view->turn->trim ? view->turn->trim->record : NULL;
    entry.pinned = is_pinned(view->turn, entry.id);
    if (trim && entry.id < trim->keep_from && !entry.pinned && entry.id != trim->pinned &&
        entry.id != trim->anchor)
        return;
    if (trim && entry.id >= trim->keep_from && !view->noted) {
        struct entry note = {.id = trim->keep_from,
                             .role = ROLE_USER,
                             .text = trim->text,
                             .note = true,
                             .pinned = true};
        g_array_append_val(view->entries, note);
        view->noted = true;
    }
    if (entry.reply && entry.id < view->unbound_before)
        unbind(&entry, view->arena);
    g_array_append_val(view->entries, entry);
}

static void add_own_entries(struct view *view, const struct turn *turn)
{
    EACH_IN (const struct entry, entry, turn->entries)
        add(view, *entry);
}

/* True if the reader began a step after this message, and so was sent its `prompt` there. */
static bool is_prompted_after(const struct view *view, const struct message *message)
{
    const struct agent *reader = view->turn->activation->agent;
    const struct turn *answerer = view->answerer;
    return reader->prompt && answerer && answerer->activation->agent == reader &&
           message->addressee != answerer->activation;
}

static void add_prompt(struct view *view, const struct message *message, const struct turn *turn)
{
    /* Only an earlier turn's can fail, after an edit of the pipeline. */
    const char *text = scope_render_prompt(turn->activation, view->arena, &(struct error){0});
    if (!text || (text_is_blank(text) && kind_of(turn->activation->agent)->is_language_model))
        text = prompt_for_silence();
    add(view,
        (struct entry){.id = message->id,
                       .role = ROLE_USER,
                       .text = text,
                       .attachments = scope_prompt_attachments(turn->activation, view->arena)});
}

/* A participant sees its own turns step by step, and of the others only what they said. */
static void add_message(struct view *view, const struct message *message)
{
    const struct agent *author = message->turn ? message->turn->activation->agent : NULL;
    const struct agent *reader = view->turn->activation->agent;
    bool is_language_model = kind_of(reader)->is_language_model;
    const char *shortened = scope_shortened_text(view->turn, message);
    const char *text = shortened ? shortened : message->text;
    if (author && text_is_blank(text) && is_language_model)
        text = prompt_for_silence();
    if (message->source == PROMPT_ITEM && is_language_model)
        text = prompt_for_item(text, message->is_joined, view->arena);
    if (author == reader && !message->is_joined && message->turn->entries->len && !shortened)
        add_own_entries(view, message->turn);
    else if (!reader->prompt || author == reader || message->addressee)
        add(view, (struct entry){.id = message->id,
                                 .role = ROLE_USER,
                                 .agent = author ? author->name : NULL,
                                 .attachments = message->attachments,
                                 .text = text});
    /* A model that is sent its own reply last answers nothing, or refuses. */
    const struct turn *answerer = view->answerer;
    if (is_prompted_after(view, message))
        add_prompt(view, message, answerer);
    else if (author == reader && !message->is_joined && answerer &&
             answerer->activation->agent == reader && (is_language_model || reader->model))
        add(view,
            (struct entry){.id = message->id, .role = ROLE_USER, .text = prompt_for_next_round()});
}

/* A reader is not sent the prompts that woke another participant, nor the replies that the other
 * gave before it was woken. */
static bool is_aside(const struct message *message, const struct agent *reader)
{
    return message && message->addressee && message->addressee->agent != reader &&
           message->source != PROMPT_FEEDBACK;
}

/* Adds a message that is always sent, in its order, unless it is there. */
static void pin(GPtrArray *sent, const struct run *run, int64_t id)
{
    const struct message *message = g_hash_table_lookup(run->conversation.messages, &id);
    if (!message || !message->depth || g_ptr_array_find(sent, message, NULL))
        return;
    guint at = sent->len;
    while (at > 0 && ((const struct message *)sent->pdata[at - 1])->id < id)
        at--;
    g_ptr_array_insert(sent, (int)at, (void *)message);
}

/* Where the conversation stood before the agent first spoke; or, if that was in an earlier round of
 * a repeat, before that repeat. */
static const struct message *before_own_turns(const struct turn *turn)
{
    const char *key = turn->activation->key;
    const char *first_key = turn->first->activation->key;
    size_t shared = 0;
    while (key[shared] && key[shared] == first_key[shared])
        shared++;
    bool differs = key[shared] != first_key[shared];
    while (shared && g_ascii_isdigit(key[shared - 1]))
        shared--;
    bool is_later_round = differs && shared && key[shared - 1] == '#';
    const struct message *at = turn->first->activation->messages.input;
    while (is_later_round && at->turn && strncmp(at->turn->activation->key, key, shared) == 0)
        at = at->turn->activation->messages.input;
    return at;
}

/* The messages that the turn is sent, newest first. This looks no further back than it must, so a
 * turn of a long conversation costs no more than one of a short. */
static GPtrArray *messages_sent(struct view *view)
{
    const struct turn *turn = view->turn;
    const struct activation *activation = turn->activation;
    const struct agent *reader = activation->agent;
    const struct record_context_trimmed *trim = turn->trim ? turn->trim->record : NULL;
    GPtrArray *sent = g_ptr_array_new();
    int64_t own_turns = 0;
    for (const struct message *at = turn->input, *next = NULL; at && at->depth;
         next = at, at = at->parent) {
        /* Claude Code's session already has everything up to its own last reply. */
        bool is_remembered = activation->session_id && at->turn && !at->is_joined &&
                             at->turn->activation->agent == reader;
        if (is_remembered && at != turn->input)
            return sent;
        if (at->turn && at->turn->activation->agent == reader && reader->keep_turns.known &&
            ++own_turns > reader->keep_turns.value) {
            view->unbound_before = MAX(view->unbound_before, turn->id);
            at = before_own_turns(turn);
        }
        if (!at->depth || (trim && at->id < trim->keep_from))
            break;
        if (!is_aside(at, reader) &&
            !(at->turn && is_aside(next, reader) && next->addressee == at->turn->activation))
            g_ptr_array_add(sent, (void *)at);
        if (is_remembered || (kind_of(reader)->reads_last_message && !reader->input_json))
            return sent;
    }
    pin(sent, activation->run, turn->input->id);
    pin(sent, activation->run, anchor_of(turn)->id);
    pin(sent, activation->run, trim ? trim->pinned : 0);
    pin(sent, activation->run, trim ? trim->anchor : 0);
    pin(sent, activation->run, activation->run->conversation.task->id);
    return sent;
}

static struct entry_list view_of(const struct turn *turn, struct arena *arena)
{
    if (!turn->input)
        return (struct entry_list){0};
    struct view view = {g_array_new(FALSE, FALSE, sizeof(struct entry)),
                        turn,
                        NULL,
                        MAX(turn->trim ? turn->trim->id : 0, turn->activation->run->edited_at),
                        false,
                        arena};
    g_autoptr(GPtrArray) sent = messages_sent(&view);
    for (guint i = sent->len; i-- > 0;) {
        const struct message *next = i ? sent->pdata[i - 1] : NULL;
        view.answerer = !next ? turn : next->turn;
        view.answerer = next && next->is_joined ? NULL : view.answerer;
        add_message(&view, sent->pdata[i]);
    }
    add_own_entries(&view, turn);
    size_t count = view.entries->len;
    return (struct entry_list){arena_adopt(arena, g_array_free(view.entries, FALSE)), count};
}

struct msg_page transcript_page(const struct turn *turn, size_t from, struct arena *arena)
{
    struct entry_list all = view_of(turn, arena);
    from = MIN(from, all.count);
    size_t end = from;
    for (size_t bytes = 0; end < all.count && bytes <= PAGE_BYTES; end++)
        bytes += shape_packed_size(entry_shape(), &all.items[end]);
    return (struct msg_page){{all.items + from, end - from}, end < all.count};
}

bool transcript_trim(const struct turn *turn, size_t keep, struct record_context_trimmed *trim,
                     struct arena *arena)
{
    struct entry_list all = view_of(turn, arena);
    int64_t dropped = 0;
    for (size_t i = 0; i < keep && keep < all.count; i++)
        dropped += !all.items[i].pinned;
    if (!dropped)
        return false;
    dropped += turn->trim ? turn->trim->record->dropped : 0;
    *trim = (struct record_context_trimmed){.keep_from = all.items[keep].id,
                                            .pinned = turn->input->id,
                                            .anchor = anchor_of(turn)->id,
                                            .dropped = dropped,
                                            .text = prompt_for_trim(dropped, arena)};
    return true;
}
