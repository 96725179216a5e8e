/* chat.c - `troupe chat`: a conversation at the terminal. */
#include "actors/cli/commands.h"

#include <string.h>
#include <unistd.h>

#include "actors/cli/advice.h"
#include "actors/cli/line_editor.h"
#include "actors/cli/print.h"
#include "actors/cli/session.h"
#include "actors/client/attach.h"
#include "common/base/text.h"

struct chat {
    struct session session;
    struct line_editor *editor;
    int interrupt_fd;
    int64_t seen_run_seq; /* when the run was last seen stopped */
    int64_t reported_seq; /* where the last turn that was reported ended */
    bool has_changed;     /* the run has gone past seen_run_seq */
    enum run_status status;
    int last_exit; /* the exit status of the first failure */
    bool is_over;
    struct attached attached; /* to the first prompt */
};

static void fail(struct chat *chat, const struct error *err)
{
    chat->last_exit = complain(EXIT_FAILED, "%s", err->text);
    chat->is_over = true;
}

/* Any event, such as a wakeup's turn, takes the terminal from the line that is being typed. */
static enum editor_event await_key(void *context)
{
    struct chat *chat = context;
    struct session *session = &chat->session;
    for (;;) {
        struct error err;
        struct poll_item watches[] = {
            {session->feed->socket}, {.fd = chat->interrupt_fd}, {.fd = STDIN_FILENO}};
        if (!chat->has_changed && client_poll(session->client, NULL, watches, G_N_ELEMENTS(watches),
                                              CLIENT_POLL_MS, &err) < 0) {
            fail(chat, &err);
            return EDITOR_SUSPEND;
        }
        if (watches[0].ready || chat->has_changed) {
            chat->has_changed = false;
            return EDITOR_SUSPEND;
        }
        if (watches[1].ready && interrupt_take(chat->interrupt_fd))
            return EDITOR_DISCARD;
        if (watches[2].ready)
            return EDITOR_KEY;
    }
}

static void on_change(void *context, UNUSED const struct msg *answer)
{
    ((struct chat *)context)->has_changed = true;
}

static void watch_for_change(struct chat *chat, int64_t run_seq)
{
    struct msg request = {.type = MSG_SHOW,
                          .run = chat->session.run,
                          .show = {.wait = true, .after = run_seq, .bare = true}};
    chat->has_changed = false;
    client_cancel(chat->session.client, chat);
    client_send(chat->session.client, request, ONE_PAGE, on_change, chat);
}

static void report_stop(struct chat *chat, const struct msg_result *page, struct arena *arena)
{
    struct session *session = &chat->session;
    const char *trouble = describe_trouble(page, arena);
    chat->last_exit = chat->last_exit ? chat->last_exit : (int)exit_status_of(page);
    if (page->result->output && !trouble && !(session->feed && is_terminal(stdout)))
        print_block(stdout, page->result->output);
    if (trouble)
        complain(0, "%s", trouble);
}

/* Shows what the run has done or is doing, until it stops again. */
static void follow_until_stopped(struct chat *chat, bool through_sleep)
{
    g_autoptr(Arena) arena = arena_create();
    struct session *session = &chat->session;
    struct error err;
    chat->interrupt_fd = interrupt_catch();
    struct follow follow = {
        session->client,
        session->run,
        session->feed,
        chat->interrupt_fd,
        .asks = true,
        .show = {.bare = true, .until = through_sleep ? UNTIL_NO_WORK : UNTIL_TURN}};
    const struct msg_result *page = follow_run(&follow, arena, &err);
    live_end(&session->live);
    session->live.began = false;
    chat->interrupt_fd = interrupt_catch();
    if (!page) {
        fail(chat, &err);
        return;
    }
    enum run_status status = page->result->status;
    int64_t turn_seq = page->last ? page->last->run_seq : 0;
    if (turn_seq > chat->reported_seq ||
        (status != chat->status && status != RUN_IDLE && status != RUN_SLEEPING))
        report_stop(chat, page, arena);
    if (page->run_seq != chat->seen_run_seq && line_editor_is_interactive(chat->editor))
        watch_for_change(chat, page->run_seq);
    chat->seen_run_seq = page->run_seq;
    chat->reported_seq = turn_seq;
    chat->status = status;
    chat->is_over |= status == RUN_DONE || status == RUN_CANCELLED || status == RUN_WAITING ||
                     (session->feed && session->feed->broker_stopping);
}

static void ask(struct chat *chat, struct msg request)
{
    g_autoptr(Arena) arena = arena_create();
    struct error err;
    struct msg answer = {0};
    request.run = chat->session.run;
    if (client_ask(chat->session.client, request, &answer, arena, &err) < 0)
        chat->last_exit = complain(exit_status_of_refusal(&answer), "%s", err.text);
    else if (request.type == MSG_CLEAR)
        print(stderr, DIM, "Cleared.\n");
}

static void print_cost(const struct result *result, struct arena *arena)
{
    struct spending spending = {0};
    spending_add(&spending, result);
    print(stderr, PLAIN, "%zu turn%s · %s\n", result->turns.count,
          result->turns.count == 1 ? "" : "s", describe_spending(&spending, arena));
}

static void print_history(const struct result *result, UNUSED struct arena *arena)
{
    EACH (message, result->conversation) {
        print(stderr, BOLD, "%s\n", message->agent ? message->agent : "prompt");
        print_block(stderr, *message->text ? message->text : "(no reply)");
    }
    if (!result->conversation.count)
        print(stderr, DIM, "Nothing has been said yet.\n");
}

static void print_from_result(struct chat *chat,
                              void (*show)(const struct result *result, struct arena *arena))
{
    g_autoptr(Arena) arena = arena_create();
    struct error err;
    const struct msg_result *page =
        client_result(chat->session.client, chat->session.run, (struct msg_show){0}, arena, &err);
    if (page)
        show(page->result, arena);
    else
        fail(chat, &err);
}

static void run_slash_command(struct chat *chat, const char *command)
{
    if (g_str_equal(command, "/clear"))
        ask(chat, (struct msg){.type = MSG_CLEAR});
    else if (g_str_equal(command, "/close"))
        ask(chat, (struct msg){.type = MSG_CLOSE});
    else if (g_str_equal(command, "/cost"))
        print_from_result(chat, print_cost);
    else if (g_str_equal(command, "/history"))
        print_from_result(chat, print_history);
    else if (g_str_equal(command, "/exit") || g_str_equal(command, "/quit"))
        chat->is_over = true;
    else
        print(stderr, PLAIN,
              "/history  what has been said\n/cost     turns, tokens and cost\n/clear    start "
              "afresh\n"
              "/close    end the conversation for good\n/exit     leave it open; so does Ctrl-D\n"
              "Ctrl-C interrupts a turn. End a line with \\ to go on to the next.\n");
}

/* What is attached goes with this prompt and no later one. */
static void send_with_files(struct chat *chat, const char *text)
{
    g_autoptr(Arena) arena = arena_create();
    struct client *client = chat->session.client;
    struct attached attached = chat->attached;
    struct error err;
    chat->attached = (struct attached){0};
    if (!(text = attached_after(&attached, text, arena, &err)) ||
        attached_upload(&attached, client, &err) < 0)
        chat->last_exit = complain(EXIT_FAILED, "%s", err.text);
    else
        ask(chat, (struct msg){.type = MSG_PROMPT,
                               .prompt = {text, client_worker(client, &err),
                                          .attachments = attached_references(&attached, arena)}});
}

static void send_prompt(struct chat *chat, GString *message)
{
    /* A wakeup may have begun a turn since the run was last seen stopped. */
    if (chat->status == RUN_SLEEPING)
        follow_until_stopped(chat, false);
    if (!text_is_blank(message->str))
        send_with_files(chat, g_strchomp(message->str));
    g_string_truncate(message, 0);
}

/* Lines that end in a backslash are gathered in `message` until one does not. */
static void take_line(struct chat *chat, const char *raw, GString *message)
{
    size_t bad_line;
    g_autofree char *line = text_from_file(raw, strlen(raw), &bad_line);
    if (!line) {
        chat->last_exit = complain(EXIT_USAGE, "that line is not UTF-8 text");
        return;
    }
    g_strchomp(line);
    if (!message->len && g_regex_match_simple("^/[a-z?]+\\z", line, 0, 0)) {
        run_slash_command(chat, line);
    } else if (g_str_has_suffix(line, "\\")) {
        g_string_append(message, line)->str[message->len - 1] = '\n';
    } else {
        send_prompt(chat, g_string_append(message, line));
    }
}

static void leave(struct chat *chat)
{
    struct session *session = &chat->session;
    struct error unused;
    if (session->feed && session->feed->broker_stopping)
        return;
    const struct msg_result *page = client_result(
        session->client, session->run, (struct msg_show){.bare = true}, session->arena, &unused);
    if (!page || page->result->status == RUN_DONE || page->result->status == RUN_CANCELLED)
        return;
    if (page->result->status == RUN_SLEEPING && client_carries(session->client, page))
        print(stderr, DIM, "Its jobs end here, and its wakeups wait. ");
    session_leave(session, page);
    print(stderr, DIM, "`troupe chat %s` takes the conversation up again.\n", session->run);
}

static void run_chat(struct chat *chat)
{
    g_autoptr(GString) message = g_string_new(NULL);
    bool is_interactive = line_editor_is_interactive(chat->editor);
    if (is_interactive)
        print(stderr, DIM, "Conversation %s. /help lists the commands; Ctrl-D leaves.\n",
              chat->session.run);
    for (follow_until_stopped(chat, false); !chat->is_over; follow_until_stopped(chat, false)) {
        g_autofree char *line = line_editor_read(chat->editor);
        enum editor_event event = line_editor_last_event(chat->editor);
        if (line)
            take_line(chat, line, message);
        else if (event == EDITOR_DISCARD)
            g_string_truncate(message, 0);
        else if (event == EDITOR_KEY && message->len && !is_interactive)
            send_prompt(chat, message);
        else if (event == EDITOR_KEY)
            break;
    }
    if (!is_interactive && !chat->is_over && chat->status == RUN_SLEEPING)
        follow_until_stopped(chat, true);
    leave(chat);
}

int cli_chat(const struct options *options, struct arena *arena)
{
    struct chat chat = {{options, arena}};
    struct error err;
    if (attach_paths(&chat.attached, options->attach, arena, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    const struct msg_result *earlier;
    int status = session_open_conversation(&chat.session, &earlier);
    if (!status && earlier &&
        (earlier->result->status == RUN_DONE || earlier->result->status == RUN_CANCELLED))
        status = complain(EXIT_FAILED, "conversation %s is closed", chat.session.run);
    if (!status && earlier)
        status = session_resume(&chat.session, earlier);
    if (!status) {
        g_autofree char *history =
            g_build_filename(chat.session.client->home->path, HOME_CHAT_HISTORY, NULL);
        g_autoptr(LineEditor) editor = chat.editor = line_editor_create(history, await_key, &chat);
        chat.reported_seq = earlier && earlier->last ? earlier->last->run_seq : 0;
        run_chat(&chat);
        /* At a terminal, failed turns were shown as they happened, and do not set the exit status.
         */
        status = line_editor_is_interactive(editor) ? EXIT_DONE : chat.last_exit;
        status = chat.status == RUN_WAITING ? EXIT_WAITING : status;
    }
    session_clear(&chat.session);
    return status;
}
