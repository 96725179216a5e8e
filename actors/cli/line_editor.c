#include "actors/cli/line_editor.h"

#include <histedit.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "actors/cli/print.h"

#define HISTORY_LINES 1000

struct line_editor {
    EditLine *edit; /* NULL without a terminal */
    History *history;
    char *history_path;
    editor_waiter *wait;
    void *context;
    enum editor_event last_event;
    char *unfinished;
    int typed_ahead; /* bytes still to read, of those that came before the prompt */
};

static char *prompt(UNUSED EditLine *edit)
{
    static char text[] = "> ";
    return text;
}

/* libedit's callback for input. Returns 1 with a character, 0 at the end of input, or -1 to abandon
 * the line. */
static int read_character(EditLine *edit, wchar_t *character)
{
    struct line_editor *editor;
    el_get(edit, EL_CLIENTDATA, &editor);
    mbstate_t state = {0};
    for (;;) {
        if ((editor->last_event = editor->wait(editor->context)) != EDITOR_KEY)
            break;
        char byte;
        if (read(STDIN_FILENO, &byte, 1) != 1)
            return 0;
        /* A terminal in canonical mode stores Ctrl-D as a zero byte. */
        if (editor->typed_ahead && !byte)
            byte = CEOF;
        editor->typed_ahead = MAX(editor->typed_ahead - 1, 0);
        size_t size = mbrtowc(character, &byte, 1, &state);
        if (size == (size_t)-1)
            state = (mbstate_t){0};
        else if (size != (size_t)-2)
            return 1;
    }
    const LineInfo *line = el_line(edit);
    if (editor->last_event == EDITOR_SUSPEND)
        editor->unfinished = g_strndup(line->buffer, (size_t)(line->lastchar - line->buffer));
    return -1;
}

struct line_editor *line_editor_create(const char *history_path, editor_waiter *wait, void *context)
{
    struct line_editor *editor = g_new(struct line_editor, 1);
    *editor = (struct line_editor){.wait = wait, .context = context};
    if (!is_terminal(stdin) || !is_terminal(stderr))
        return editor;
    setlocale(LC_CTYPE, "C.UTF-8");
    HistEvent unused;
    editor->history_path = g_strdup(history_path);
    editor->history = history_init();
    history(editor->history, &unused, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &unused, H_SETUNIQUE, 1);
    history(editor->history, &unused, H_LOAD, history_path);
    editor->edit = el_init("troupe", stdin, stderr, stderr);
    el_set(editor->edit, EL_CLIENTDATA, editor);
    el_set(editor->edit, EL_EDITOR, "emacs");
    el_set(editor->edit, EL_PROMPT, prompt);
    el_set(editor->edit, EL_HIST, history, editor->history);
    el_wset(editor->edit, EL_GETCFN, read_character);
    return editor;
}

void line_editor_destroy(struct line_editor *editor)
{
    if (!editor)
        return;
    if (editor->edit) {
        el_end(editor->edit);
        history_end(editor->history);
    }
    g_free(editor->history_path);
    g_free(editor->unfinished);
    g_free(editor);
}

bool line_editor_is_interactive(const struct line_editor *editor)
{
    return editor->edit != NULL;
}

static char *read_plain_line(void)
{
    char *line = NULL;
    size_t size = 0;
    if (getline(&line, &size, stdin) >= 0)
        return line;
    g_free(line);
    return NULL;
}

char *line_editor_read(struct line_editor *editor)
{
    if (!editor->edit)
        return read_plain_line();
    g_autofree char *unfinished = g_steal_pointer(&editor->unfinished);
    if (unfinished && *unfinished)
        el_push(editor->edit, unfinished);
    el_resize(editor->edit);
    /* Enter raw mode now. By itself, libedit does so only after it has shown the prompt. */
    el_set(editor->edit, EL_PREP_TERM, 1);
    ioctl(STDIN_FILENO, FIONREAD, &editor->typed_ahead);
    int count;
    const char *line = el_gets(editor->edit, &count);
    if (editor->last_event == EDITOR_SUSPEND)
        print_erase_line(stderr);
    else if (!line)
        print(stderr, PLAIN, "\n");
    if (editor->last_event != EDITOR_KEY)
        return NULL;
    char *typed = line ? g_strchomp(g_strdup(line)) : NULL;
    HistEvent unused;
    if (typed && *typed && history(editor->history, &unused, H_ENTER, typed) > 0)
        history(editor->history, &unused, H_SAVE, editor->history_path);
    return typed;
}

enum editor_event line_editor_last_event(const struct line_editor *editor)
{
    return editor->last_event;
}
