#include "broker/core/state/transcript.h"

#include <string.h>

#include "broker/core/state/scope.h"
#include "common/base/each.h"
#include "common/base/text.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/prompts.h"
#include "common/pipeline/shortening.h"

/* The entries that one participant is sent. */
struct view {
    GArray *entries;
    const struct turn *turn;
    const struct turn *answerer; /* the turn that directly followed the message in hand, or NULL */
    int64_t unbound_before;      /* entries with a lower id lose their provider state */
    bool noted;                  /* the trim's note has been added */
    struct arena *arena;
    int64_t excerpt_bytes; /* as in struct msg_fetch */
    int64_t blanked;       /* how many of the results are */
    bool forgets_summary;  /* it covers only turns that keep_turns leaves out */
    int64_t reached;       /* the id of the oldest message that had to be looked at */
};

/* A provider counts and signs a reply together with all that came before it. After compaction or an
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
    if (!activation_is_speaker(activation))
        return activation->messages.input;
    const struct message *prompt = turn->input;
    while (prompt->parent && prompt->turn && prompt->turn->handed_to)
        prompt = prompt->parent;
    return prompt->source == PROMPT_EVERY ? activation->messages.task : prompt;
}

static bool is_pinned(const struct turn *turn, int64_t id)
{
    return id == turn->input->root->id || id == turn->input->id || id == anchor_of(turn)->id;
}

static const char *trim_note(const struct view *view, const struct record_context_trimmed *trim)
{
    if (!trim->summary || view->forgets_summary)
        return trim->text;
    /* A model that writes the next summary needs no advice on how to read this one. */
    if (view->excerpt_bytes)
        return trim->summary;
    return prompt_for_summary(trim->summary, trim->call ? NULL : trim->text, view->arena);
}

static void shorten(struct view *view, struct entry *entry)
{
    int64_t max_bytes = INT64_MAX;
    for (const struct result_limit *limit = view->turn->result_limits; limit;
         limit = limit->earlier)
        if (entry->id >= limit->record.first && entry->id <= limit->record.last)
            max_bytes = MIN(max_bytes, limit->record.max_bytes);
    view->blanked += !max_bytes && shortening_changes(entry, 0);
    if (max_bytes < INT64_MAX)
        shortening_apply(entry, MAX(max_bytes, view->excerpt_bytes), view->arena);
}

/* The note comes before the first reply, and changes whenever more results are blanked. So no
 * signed reasoning is still valid, and all of it can go. Claude refuses a gap among its signatures,
 * which keeping the oldest would leave. */
static void note_blanked_results(struct view *view)
{
    guint at = 0;
    while (at < view->entries->len && !g_array_index(view->entries, struct entry, at).reply)
        at++;
    if (!view->blanked || at == view->entries->len)
        return;
    struct entry note = {.id = g_array_index(view->entries, struct entry, at).id,
                         .role = ROLE_USER,
                         .text = prompt_for_blanked_results(view->blanked, view->arena),
                         .note = true,
                         .shortened = true};
    g_array_insert_val(view->entries, at, note);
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
                             .text = trim_note(view, trim),
                             .note = true,
                             .pinned = true};
        g_array_append_val(view->entries, note);
        view->noted = true;
    }
    if (entry.reply && entry.id < view->unbound_before)
        unbind(&entry, view->arena);
    shorten(view, &entry);
    g_array_append_val(view->entries, entry);
}

static void add_own_entries(struct view *view, const struct turn *turn)
{
    /* Looking from the end keeps the cost of a long turn to that of the entries that are left. */
    int64_t keep_from = turn == view->turn && turn->trim ? turn->trim->record->keep_from : 0;
    guint first = turn->entries->len;
    while (first > 0 && ((const struct entry *)turn->entries->pdata[first - 1])->id >= keep_from)
        first--;
    for (guint i = first; i < turn->entries->len; i++)
        add(view, *(const struct entry *)turn->entries->pdata[i]);
}

/* True if the reader began a step after this message, and so was sent its `prompt` there. */
static bool is_prompted_after(const struct view *view, const struct message *message)
{
    const struct agent *reader = view->turn->activation->agent;
    const struct turn *answerer = view->answerer;
    return reader->prompt && turn_is_by(answerer, reader) &&
           message->addressee != answerer->activation;
}

static void add_prompt(struct view *view, const struct message *message, const struct turn *turn)
{
    /* Not the agent of that turn's activation, which may have handed over since. */
    const struct agent *reader = view->turn->activation->agent;
    /* Only an earlier turn's can fail, after an edit of the pipeline. */
    const char *text =
        scope_render_prompt(turn->activation, reader->prompt, view->arena, &(struct error){0});
    if (!text || (text_is_blank(text) && kind_of(reader)->is_language_model))
        text = prompt_for_silence();
    add(view, (struct entry){.id = message->id,
                             .role = ROLE_USER,
                             .text = text,
                             .attachments = scope_prompt_attachments(turn->activation,
                                                                     reader->prompt, view->arena)});
}

/* A participant sees its own turns step by step, and of the others only what they said. */
static void add_message(struct view *view, const struct message *message)
{
    const struct agent *author = message->turn ? message->turn->agent : NULL;
    const struct agent *reader = view->turn->activation->agent;
    bool is_own = author && turn_is_by(message->turn, reader) && !message->is_joined;
    bool is_language_model = kind_of(reader)->is_language_model;
    const char *shortened = scope_shortened_text(view->turn, message);
    const char *text = shortened ? shortened : message->text;
    if (author && text_is_blank(text) && is_language_model)
        text = prompt_for_silence();
    if (message->source == PROMPT_ITEM && is_language_model)
        text = prompt_for_item(text, message->is_joined, view->arena);
    if (is_own && message->turn->entries->len && !shortened)
        add_own_entries(view, message->turn);
    else if (!reader->prompt || turn_is_by(message->turn, reader) || message->addressee)
        add(view, (struct entry){.id = message->id,
                                 .role = ROLE_USER,
                                 .agent = author ? author->name : NULL,
                                 .attachments = message->attachments,
                                 .text = text});
    /* A model that is sent its own reply last answers nothing, or refuses. */
    const struct turn *answerer = view->answerer;
    if (is_prompted_after(view, message))
        add_prompt(view, message, answerer);
    else if (is_own && turn_is_by(answerer, reader) && (is_language_model || reader->model))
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
        view->reached = at->id;
        /* Claude Code's session already has everything up to its own last reply. */
        bool is_remembered =
            activation->session_id && !at->is_joined && turn_is_by(at->turn, reader);
        if (is_remembered && at != turn->input)
            return sent;
        if (turn_is_by(at->turn, reader) && reader->keep_turns.known &&
            ++own_turns > reader->keep_turns.value) {
            view->unbound_before = MAX(view->unbound_before, turn->id);
            view->forgets_summary |= trim && trim->keep_from <= at->id;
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
    pin(sent, activation->run, turn->input->root->id);
    return sent;
}

/* The id of the latest record that trimmed or shortened the transcript, or 0. */
static int64_t compacted_at(const struct turn *turn)
{
    return MAX(turn->trim ? turn->trim->id : 0, turn->result_limits ? turn->result_limits->id : 0);
}

/* The same, without a cut of the latest results, which changes nothing that a reply was sent. */
static int64_t rewritten_at(const struct turn *turn)
{
    const struct result_limit *limit = turn->result_limits;
    while (limit && limit->record.max_bytes)
        limit = limit->earlier;
    return MAX(turn->trim ? turn->trim->id : 0, limit ? limit->id : 0);
}

static int64_t latest_id(const struct turn *turn)
{
    guint count = turn->entries->len;
    return MAX(turn->id, count ? ((const struct entry *)turn->entries->pdata[count - 1])->id : 0);
}

/* The same turn in the run's whole copy, if it has one. */
static const struct turn *with_history(const struct turn *turn)
{
    const struct run *whole = turn->activation->run->skipped.whole;
    const struct lease *lease =
        whole ? g_hash_table_lookup(whole->leases.by_epoch, &turn->id) : NULL;
    return lease ? lease->turn : turn;
}

static struct entry_list view_of(const struct turn *turn, int64_t excerpt_bytes,
                                 struct arena *arena)
{
    if (!turn->input)
        return (struct entry_list){0};
    struct view view = {g_array_new(FALSE, FALSE, sizeof(struct entry)),
                        turn,
                        NULL,
                        MAX(rewritten_at(turn), turn->activation->run->edited_at),
                        false,
                        arena,
                        excerpt_bytes};
    g_autoptr(GPtrArray) sent = messages_sent(&view);
    for (guint i = sent->len; i-- > 0;) {
        const struct message *next = i ? sent->pdata[i - 1] : NULL;
        view.answerer = !next ? turn : next->turn;
        view.answerer = next && next->is_joined ? NULL : view.answerer;
        /* The `prompt` is the agent's task, so it stays when the turn that answered it has gone. */
        if (turn->activation->agent->prompt && sent->pdata[i] == turn->activation->messages.input)
            view.answerer = turn;
        add_message(&view, sent->pdata[i]);
    }
    add_own_entries(&view, turn);
    note_blanked_results(&view);
    size_t count = view.entries->len;
    return (struct entry_list){arena_adopt(arena, g_array_free(view.entries, FALSE)), count};
}

struct msg_page transcript_page(const struct turn *turn, struct msg_fetch fetch,
                                struct arena *arena)
{
    turn = with_history(turn);
    struct entry_list all = view_of(turn, fetch.excerpt_bytes, arena);
    size_t from = MIN((size_t)fetch.from, all.count);
    size_t end = from;
    for (size_t bytes = 0; end < all.count && bytes <= PAGE_BYTES; end++)
        bytes += shape_packed_size(entry_shape(), &all.items[end]);
    return (struct msg_page){
        {all.items + from, end - from}, end<all.count, compacted_at(turn)> latest_id(turn)};
}

bool transcript_trim(const struct turn *turn, size_t keep, struct record_context_trimmed *trim,
                     struct arena *arena)
{
    turn = with_history(turn);
    struct entry_list all = view_of(turn, 0, arena);
    int64_t dropped = 0;
    for (size_t i = 0; i < keep && keep < all.count; i++)
        dropped += !all.items[i].pinned && !(all.items[i].note && all.items[i].shortened);
    if (!dropped)
        return false;
    static const struct record_context_trimmed none;
    const struct record_context_trimmed *earlier = turn->trim ? turn->trim->record : &none;
    dropped += earlier->dropped;
    *trim =
        (struct record_context_trimmed){.keep_from = MAX(all.items[keep].id, earlier->keep_from),
                                        .pinned = turn->input->id,
                                        .anchor = anchor_of(turn)->id,
                                        .dropped = dropped,
                                        .text = prompt_for_trim(dropped, arena)};
    /* An earlier summary stays, unless keep_turns has already put it out of sight. */
    EACH (entry, all)
        if (entry->pinned && entry->note && entry->text != earlier->text)
            trim->summary = earlier->summary;
    return true;
}

bool transcript_shorten(const struct turn *turn, const struct shortening *shortening,
                        struct record_results_shortened *shortened)
{
    g_autoptr(Arena) arena = arena_create();
    struct entry_list all = view_of(with_history(turn), 0, arena);
    size_t before = (size_t)shortening->before;
    if (!before || before > all.count)
        return false;
    size_t first = before - 1;
    while (first > 0 && all.items[first].role != ROLE_ASSISTANT)
        first--;
    *shortened = (struct record_results_shortened){shortening->max_bytes ? all.items[first].id : 0,
                                                   all.items[before - 1].id, shortening->max_bytes};
    return true;
}

bool transcript_has_unread_pdf(const struct turn *turn)
{
    g_autoptr(Arena) arena = arena_create();
    struct entry_list all = view_of(with_history(turn), 0, arena);
    for (size_t i = all.count; i-- > 0 && !all.items[i].usage;)
        EACH (attachment, all.items[i].attachments)
            if (attachment->media_type == MEDIA_PDF)
                return true;
    return false;
}

bool transcript_lacks_cut_note(const struct turn *turn)
{
    return turn->follows_cut_reply && latest_id(turn) == turn->id;
}

/* Looks back as a next turn would. Later turns only look back less far. */
int64_t transcript_first_needed(const struct activation *speaker)
{
    const struct message *head = speaker->messages.head;
    struct activation reader = *speaker;
    /* An agent that was handed the conversation loses its session when the step's own returns. */
    if (reader.agent != reader.step_agent)
        reader.session_id = NULL;
    struct message prompt = {.id = speaker->run->run_seq + 1,
                             .parent = head,
                             .root = head->root,
                             .depth = head->depth + 1};
    struct turn turn = {
        .id = prompt.id + 1, .activation = &reader, .agent = reader.agent, .input = &prompt};
    turn.first = &turn;
    const struct message *own = conversation_last_by(head, reader.agent);
    turn.trim = own ? own->turn->trim : NULL;
    struct view view = {.turn = &turn};
    g_ptr_array_unref(messages_sent(&view));
    return MIN(MIN(view.reached, speaker->turn->id), turn.trim ? turn.trim->id : INT64_MAX);
}
