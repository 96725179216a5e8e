#include "actors/cli/question.h"

#include <fcntl.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "actors/cli/advice.h"
#include "actors/cli/print.h"
#include "actors/cli/request.h"
#include "actors/client/answer.h"
#include "common/base/reveal.h"
#include "common/base/text.h"

/* A terminal silently drops what is typed on one line past this. */
#define LINE_BYTES_MAX 4095

enum stage {
    STAGE_UNSEEN,
    STAGE_CHOICE,
    STAGE_FEEDBACK,
    STAGE_REASON,
    STAGE_ARGUMENTS,
    STAGE_ANSWER
};

struct question {
    struct client *client;
    struct arena *arena;
    const struct approval_row *request;
    enum stage stage;
};

int question_terminal(void)
{
    static int fd = -1;
    if (!is_terminal(stderr))
        return -1;
    /* Standard input may have been used for the task, so the terminal is opened directly. */
    if (fd < 0)
        fd = isatty(STDIN_FILENO) ? STDIN_FILENO : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    /* In the background, a read would stop the process. */
    pid_t foreground = tcgetpgrp(fd);
    return foreground > 0 && foreground != getpgrp() ? -1 : fd;
}

static enum question_state enter(struct question *question, enum stage stage)
{
    static const char *const choices[] = {
        [APPROVAL_REPLY] = "Approve? [y]es, [r]evise, [n]o and end the run, [l]ater: ",
        [APPROVAL_TOOL] = "Approve? [y]es, [e]dit the arguments, [n]o, [l]ater: ",
        [APPROVAL_PLAN] = "Approve? [y]es, [r]evise, [n]o, [l]ater: ",
        [APPROVAL_QUESTION] = "Agree? [y]es, [n]o, [l]ater: "};
    static const char *const prompts[] = {
        [STAGE_UNSEEN] = "The last request was closed elsewhere. Press Enter to see the next one. ",
        [STAGE_FEEDBACK] = "What should change? ",
        [STAGE_REASON] = "Reason (optional): ",
        [STAGE_ARGUMENTS] = "New arguments, as JSON: ",
        [STAGE_ANSWER] = "Your answer (or /decline, /later): "};
    if (stage == STAGE_CHOICE && request_wants_text(question->request))
        stage = STAGE_ANSWER;
    question->stage = stage;
    print(stderr, BOLD, "%s",
          stage == STAGE_CHOICE ? choices[question->request->kind] : prompts[stage]);
    return QUESTION_OPEN;
}

static enum question_state show(struct question *question)
{
    request_print(stderr, question->request);
    tcflush(question_terminal(), TCIFLUSH);
    return enter(question, STAGE_CHOICE);
}

struct question *question_ask(struct client *client, const struct approval_row *request,
                              bool replaces_another)
{
    struct question *question = g_new(struct question, 1);
    *question = (struct question){client, arena_create()};
    question->request = COPY(question->arena, approval_row, request);
    print(stderr, PLAIN, "\n");
    if (replaces_another)
        enter(question, STAGE_UNSEEN);
    else
        show(question);
    return question;
}

void question_destroy(struct question *question)
{
    if (!question)
        return;
    arena_destroy(question->arena);
    g_free(question);
}

const char *question_id(const struct question *question)
{
    return question->request->id;
}

static enum question_state reject_input(struct question *question, const char *why)
{
    complain(0, "%s", why);
    return enter(question, STAGE_CHOICE);
}

static enum question_state send_answer(struct question *question, struct msg_answer answer)
{
    struct error err;
    struct msg reply = {0};
    if (answer_send(question->client, question->request, answer, &reply, question->arena, &err) ==
        0)
        return QUESTION_ANSWERED;
    /* The request is still open. */
    if (reply.type == MSG_REFUSED && reply.refused.code == REFUSAL_INVALID)
        return reject_input(question, err.text);
    complain(0, "%s", err.text);
    return QUESTION_ANSWERED;
}

static bool is_word(const char *typed, const char *word)
{
    return g_ascii_strcasecmp(typed, word) == 0 || (g_ascii_tolower(*typed) == *word && !typed[1]);
}

static enum question_state choose(struct question *question, const char *typed)
{
    bool is_tool = question->request->kind == APPROVAL_TOOL;
    if (is_word(typed, "yes") || is_word(typed, "approve"))
        return send_answer(question, (struct msg_answer){.verdict = VERDICT_APPROVE});
    if (is_word(typed, "no"))
        return enter(question, STAGE_REASON);
    if (is_word(typed, "later"))
        return QUESTION_LEFT;
    if (!is_tool && question->request->kind != APPROVAL_QUESTION && is_word(typed, "revise"))
        return enter(question, STAGE_FEEDBACK);
    if (is_tool && is_word(typed, "edit")) {
        g_autofree char *shown = reveal_json(question->request->arguments);
        print(stderr, DIM, "%s\n", shown);
        return enter(question, STAGE_ARGUMENTS);
    }
    return enter(question, STAGE_CHOICE);
}

static enum question_state edit(struct question *question, const char *arguments)
{

    /* What was pasted may hold more than the terminal echoed. */
    g_autofree char *shown = reveal_json(arguments);
    if (!g_str_equal(shown, arguments)) {
        print(stderr, DIM, "%s\n", shown);
        return reject_input(question,
                            "that has hidden characters; to keep them, type it as shown above");
    }
    return send_answer(question,
                       (struct msg_answer){.verdict = VERDICT_APPROVE, .arguments = arguments});
}

/* A number picks from the list, unless it is itself one of the choices. */
static const char *chosen(struct texts choices, const char *typed)
{
    guint64 number;
    EACH (choice, choices)
        if (g_str_equal(*choice, typed))
            return typed;
    return choices.count && g_ascii_string_to_unsigned(typed, 10, 1, choices.count, &number, NULL)
               ? choices.items[number - 1]
               : typed;
}

static enum question_state take_answer(struct question *question, const char *typed)
{
    if (g_str_equal(typed, "/later"))
        return QUESTION_LEFT;
    if (g_str_equal(typed, "/decline"))
        return enter(question, STAGE_REASON);
    return send_answer(question,
                       (struct msg_answer){.verdict = VERDICT_ANSWER,
                                           .text = chosen(question->request->choices, typed)});
}

enum question_state question_read(struct question *question)
{
    char line[LINE_BYTES_MAX + 2] = {0};
    ssize_t size = read(question_terminal(), line, sizeof line - 1);
    if (size <= 0 || line[size - 1] != '\n') {
        print(stderr, PLAIN, "\n");
        return QUESTION_LEFT;
    }
    if (size > LINE_BYTES_MAX)
        return reject_input(
            question, "that is more than a terminal takes on a line; answer from another shell");
    if (!g_utf8_validate(line, size, NULL))
        return reject_input(question, "that is not UTF-8 text");
    const char *typed = g_strstrip(line);
    if (question->stage == STAGE_UNSEEN)
        return show(question);
    if (question->stage == STAGE_CHOICE)
        return choose(question, typed);
    if (question->stage == STAGE_REASON)
        return send_answer(question, (struct msg_answer){.verdict = VERDICT_REJECT, .text = typed});
    if (text_is_blank(typed))
        return enter(question, STAGE_CHOICE);
    if (question->stage == STAGE_ANSWER)
        return take_answer(question, typed);
    if (question->stage == STAGE_ARGUMENTS)
        return edit(question, typed);
    return send_answer(question, (struct msg_answer){.verdict = VERDICT_REVISE, .text = typed});
}
