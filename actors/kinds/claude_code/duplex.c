#include "actors/kinds/claude_code/duplex.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "actors/kinds/claude_code/json_lines.h"
#include "actors/tools/sandbox/confine.h"

/* Between the end of its input and SIGTERM. */
#define EXIT_GRACE_MS 500
#define READ_BYTES (64 * KIB)
#define ERRORS_BYTES_MAX KIB
/* How many lines may wait to be written to the child. With a working child there are only a few. */
#define BACKLOG_LINES_MAX 4096

struct duplex {
    struct child *child;
    struct confinement *confinement;
    struct capture *errors;
    enum duplex_state state;
    GQueue backlog; /* of lines; `unwritten` is what is left of the first */
    struct bytes unwritten;
    GString *output; /* lines end at `taken`, and there is no newline from there to `searched` */
    size_t taken, searched;
};

struct duplex *duplex_start(const struct tool_context *tool_context, const struct command *command,
                            struct texts argv, struct error *err)
{
    struct child_spec spec;
    struct confinement *confinement =
        confinement_begin(tool_context, command->sandbox, argv, command->env, &spec, err);
    struct child *child = confinement ? child_start(&spec, false, err) : NULL;
    if (!child) {
        confinement_end(confinement);
        return NULL;
    }
    struct duplex *duplex = g_new(struct duplex, 1);
    *duplex = (struct duplex){child, confinement, capture_create(ERRORS_BYTES_MAX),
                              .output = g_string_new(NULL)};
    return duplex;
}

static void write_input(struct duplex *duplex)
{
    while (duplex->backlog.length && child_fds(duplex->child)->input >= 0) {
        struct bytes *rest = &duplex->unwritten;
        const char *line = g_queue_peek_head(&duplex->backlog);
        if (!rest->size)
            *rest = (struct bytes){line, strlen(line)};
        ssize_t size = write(child_fds(duplex->child)->input, rest->data, rest->size);
        /* A failed write closes only the input: the child's last output is still to be read. */
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            child_close_input(duplex->child);
        if (size < 0)
            return;
        *rest = (struct bytes){(const char *)rest->data + size, rest->size - (size_t)size};
        if (!rest->size)
            g_free(g_queue_pop_head(&duplex->backlog));
    }
}

void duplex_send(struct duplex *duplex, char *line)
{
    g_queue_push_tail(&duplex->backlog, line);
    write_input(duplex);
    if (duplex->backlog.length > BACKLOG_LINES_MAX)
        duplex->state = DUPLEX_FLOODED;
}

static bool read_output(struct duplex *duplex)
{
    char bytes[READ_BYTES];
    ssize_t size = read(child_fds(duplex->child)->output, bytes, sizeof bytes);
    g_string_erase(duplex->output, 0, (gssize)duplex->taken);
    duplex->searched -= duplex->taken;
    duplex->taken = 0;
    if (size > 0)
        g_string_append_len(duplex->output, bytes, size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        duplex->state = DUPLEX_ENDED;
    return size > 0;
}

bool duplex_pump(struct duplex *duplex, int wake_fd, int wait_ms)
{
    enum { INPUT, OUTPUT, ERRORS, END, WAKE };
    if (duplex->state != DUPLEX_RUNNING)
        return false;
    const struct child_fds *own = child_fds(duplex->child);
    struct pollfd fds[] = {
        [INPUT] = {duplex->backlog.length ? own->input : -1, POLLOUT},
        [OUTPUT] = {own->output, POLLIN},
        [ERRORS] = {own->errors, POLLIN},
        [END] = {own->end, POLLIN},
        [WAKE] = {wake_fd, POLLIN},
    };
    poll(fds, G_N_ELEMENTS(fds), wait_ms);
    if (fds[ERRORS].revents)
        child_read_errors(duplex->child, duplex->errors);
    if (fds[INPUT].revents)
        write_input(duplex);
    /* What it wrote before it went is read first. */
    if ((fds[OUTPUT].revents || fds[END].revents) && read_output(duplex))
        return true;
    if (fds[END].revents)
        duplex->state = DUPLEX_ENDED;
    return false;
}

bool duplex_next_line(struct duplex *duplex, struct bytes *line)
{
    const GString *output = duplex->output;
    const char *newline =
        memchr(output->str + duplex->searched, '\n', output->len - duplex->searched);
    size_t end = newline ? (size_t)(newline - output->str) : output->len;
    if (end - duplex->taken > LINE_BYTES_MAX)
        duplex->state = DUPLEX_FLOODED;
    duplex->searched = end;
    if (!newline || duplex->state == DUPLEX_FLOODED)
        return false;
    *line = (struct bytes){output->str + duplex->taken, end - duplex->taken};
    duplex->taken = duplex->searched = end + 1;
    return true;
}

enum duplex_state duplex_state(const struct duplex *duplex)
{
    return duplex->state;
}

static const char *describe_end(const struct duplex *duplex, const struct child_result *result,
                                const struct secrets *secrets, struct arena *arena)
{
    if (duplex->state == DUPLEX_FLOODED)
        return arena_printf(arena, "wrote a line of more than %zu MiB, or stopped reading",
                            LINE_BYTES_MAX / MIB);
    g_autofree char *errors = g_strstrip(capture_text(duplex->errors, secrets));
    if (result->end == CHILD_NOT_STARTED)
        return arena_printf(arena, "could not start: %s", result->why.text);
    return arena_printf(arena, "%s%s%s", child_result_describe(result, arena), *errors ? ": " : "",
                        errors);
}

struct duplex_end duplex_stop(struct duplex **owned, const struct secrets *secrets,
                              struct arena *arena)
{
    struct duplex *duplex = g_steal_pointer(owned);
    struct child_result result = {.errors = duplex->errors};
    child_stop(&duplex->child, EXIT_GRACE_MS, &result);
    confinement_explain(duplex->confinement, &result);
    confinement_end(duplex->confinement);
    struct duplex_end end = {describe_end(duplex, &result, secrets, arena),
                             result.end != CHILD_NOT_STARTED, result.end == CHILD_EXITED};
    capture_destroy(duplex->errors);
    g_queue_clear_full(&duplex->backlog, g_free);
    g_string_free(duplex->output, TRUE);
    g_free(duplex);
    return end;
}
