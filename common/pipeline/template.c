#include "common/pipeline/template.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/base/text.h"

#define ESCAPED_OPENING "$" TEMPLATE_OPENING
#define CLOSING "}}"
#define PLACEHOLDER_BYTES_MAX 1024
/* The kernel's limit for all of a program's arguments is usually twice this. */
#define ARGUMENTS_MIB_MAX 1

/* Text that is pasted from a page often has no-break spaces. */
static const char *skip_spaces(const char *text)
{
    while (g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return text;
}

static bool is_name_character(const char *at)
{
    gunichar c = g_utf8_get_char(at);
    return c < 0x80 ? g_ascii_isalnum(*at) || c == '_' || c == '-' || c == '.'
                    : !g_unichar_isspace(c);
}

static int read_subject(struct placeholder *placeholder, struct texts words, struct error *err)
{
    static const char *const reply_parts[] = {"text", "data", "exit"};
    const char *first = words.items[0];
    size_t used = 0;
    if (g_str_equal(first, "task") || g_str_equal(first, "item")) {
        placeholder->subject = g_str_equal(first, "task") ? TEMPLATE_TASK : TEMPLATE_ITEM;
        used = 1;
    } else if (g_str_equal(first, "inputs") && words.count > 1) {
        placeholder->subject = TEMPLATE_INPUT;
        used = 2;
    } else if (g_str_equal(first, "agents") && words.count > 2) {
        for (unsigned i = 0; i < G_N_ELEMENTS(reply_parts); i++)
            if (g_str_equal(words.items[2], reply_parts[i])) {
                placeholder->subject = TEMPLATE_REPLY_TEXT + i;
                used = 3;
            }
    }
    if (!used)
        return error_set(err,
                         "${{ %.100s }} is an unknown name; use task, inputs.NAME, item, or "
                         "agents.NAME.text, .data or .exit, or write $${{ for a literal ${{",
                         placeholder->name);
    placeholder->owner = used > 1 ? words.items[1] : NULL;
    placeholder->fields = (struct texts){words.items + used, words.count - used};
    enum template_subject subject = placeholder->subject;
    if (placeholder->fields.count && subject != TEMPLATE_INPUT && subject != TEMPLATE_ITEM &&
        subject != TEMPLATE_REPLY_DATA)
        return error_set(err, "in ${{ %.100s }}, %s has no fields", placeholder->name,
                         words.items[used - 1]);
    return 0;
}

/* `text` follows the opening. Returns what follows the closing, or NULL. */
static const char *read_placeholder(const char *text, struct placeholder *placeholder,
                                    struct arena *arena, struct error *err)
{
    const char *name = skip_spaces(text);
    size_t length = 0;
    size_t dots = 0;
    for (; is_name_character(name + length);
         length = (size_t)(g_utf8_next_char(name + length) - name))
        dots += name[length] == '.';
    const char *closing = skip_spaces(name + length);
    placeholder->name = arena_bytes(arena, name, length);
    if (!length || length > PLACEHOLDER_BYTES_MAX || !g_str_has_prefix(closing, CLOSING) ||
        name[0] == '.' || name[length - 1] == '.' || strstr(placeholder->name, "..")) {
        error_set(err, "${{ must be followed by one name and }}, as in ${{ inputs.topic }}, since "
                       "templates have no logic; write $${{ for a literal ${{");
        return NULL;
    }
    const char **words = arena_new(arena, const char *, dots + 1);
    char *rest = arena_text(arena, placeholder->name);
    for (size_t i = 0; i <= dots; i++)
        words[i] = strsep(&rest, ".");
    if (read_subject(placeholder, (struct texts){words, dots + 1}, err) < 0)
        return NULL;
    return closing + strlen(CLOSING);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Reads the part that `at` starts with. Returns what follows it, or NULL. */
static const char *read_part(const char *at, struct template_part *part, struct arena *arena,
                             struct error *err)
{
    if (starts_with(at, TEMPLATE_OPENING))
        return read_placeholder(at + strlen(TEMPLATE_OPENING), &part->placeholder, arena, err);
    if (starts_with(at, ESCAPED_OPENING)) {
        part->literal = TEMPLATE_OPENING;
        return at + strlen(ESCAPED_OPENING);
    }
    const char *end = at;
    do
        end = strchrnul(end + 1, '$');
    while (*end && !starts_with(end, TEMPLATE_OPENING) && !starts_with(end, ESCAPED_OPENING));
    part->literal = arena_bytes(arena, at, (size_t)(end - at));
    return end;
}

int template_parse(const char *template, struct template_parts *parts, size_t *fault,
                   struct arena *arena, struct error *err)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct template_part));
    for (const char *at = template; *at;) {
        struct template_part part = {.offset = (size_t)(at - template)};
        if (!(at = read_part(at, &part, arena, err))) {
            *fault = part.offset;
            return -1;
        }
        g_array_append_val(found, part);
    }
    parts->items = arena_adopt(arena, g_array_steal(found, &parts->count));
    return 0;
}

bool template_has_placeholder(const char *template)
{
    for (const char *at = template; (at = strstr(at, TEMPLATE_OPENING)); at++)
        if (at == template || at[-1] != '$')
            return true;
    return false;
}

const char *template_quote(const char *text, struct arena *arena)
{
    g_auto(GStrv) pieces = g_strsplit(text, TEMPLATE_OPENING, -1);
    return arena_adopt(arena, g_strjoinv(ESCAPED_OPENING, pieces));
}

static json_t *subject_value(const struct placeholder *placeholder,
                             const struct template_scope *scope, struct error *why)
{
    error_set(why, "it has no value here");
    switch (placeholder->subject) {
    case TEMPLATE_TASK:
        return scope->task ? json_string(scope->task) : NULL;
    case TEMPLATE_INPUT:
        return json_incref(json_object_get(scope->inputs, placeholder->owner));
    case TEMPLATE_ITEM:
        return json_incref(scope->item);
    default:
        return scope->find_reply ? scope->find_reply(scope->context, placeholder->owner,
                                                     placeholder->subject, why)
                                 : NULL;
    }
}

static json_t *member_of(json_t *value, const char *field)
{
    guint64 index;
    if (json_is_array(value) && g_ascii_string_to_unsigned(field, 10, 0, G_MAXINT, &index, NULL))
        return json_array_get(value, index);
    return json_object_get(value, field);
}

/* The caller owns the value. */
static json_t *value_of(const struct placeholder *placeholder, const struct template_scope *scope,
                        struct error *err)
{
    if (scope->is_rehearsal && placeholder->subject >= TEMPLATE_ITEM)
        return json_string("sample");
    struct error why;
    g_autoptr(json_t) whole = subject_value(placeholder, scope, &why);
    json_t *value = whole;
    EACH (field, placeholder->fields)
        if (value && !(value = member_of(value, *field)))
            error_set(&why, "the value has no field %s", *field);
    if (!value)
        error_set(err, "cannot fill in ${{ %s }}: %s", placeholder->name, why.text);
    return json_incref(value);
}

/* A rendered template, and what gave its first character. */
struct rendering {
    const char *text;
    const struct placeholder *first; /* NULL if that is the author's own */
    bool starts_with_number;
};

static int render(const char *template, const struct template_scope *scope,
                  struct rendering *rendering, struct arena *arena, struct error *err)
{
    struct template_parts parts;
    *rendering = (struct rendering){.text = ""};
    if (template_parse(template, &parts, &(size_t){0}, arena, err) < 0)
        return -1;
    g_autoptr(GString) text = g_string_new(NULL);
    EACH (part, parts) {
        g_autoptr(json_t) value = part->literal ? NULL : value_of(&part->placeholder, scope, err);
        if (!part->literal && !value)
            return -1;
        /* An empty value exposes what follows it, so it stays to blame. */
        if (value && !text->len) {
            rendering->first = &part->placeholder;
            rendering->starts_with_number = json_is_number(value);
        }
        g_autofree char *written =
            value && !json_is_string(value) ? json_write(value, JSON_COMPACT) : NULL;
        g_string_append(text, !value    ? part->literal
                              : written ? written
                                        : json_string_value(value));
        if (text->len > TEXT_BYTES_MAX)
            return error_set(err, "with its values filled in, a template is larger than %zu MiB",
                             TEXT_BYTES_MAX / MIB);
    }
    rendering->text = arena_bytes(arena, text->str, text->len);
    return 0;
}

const char *template_render(const char *template, const struct template_scope *scope,
                            struct arena *arena, struct error *err)
{
    struct rendering rendering;
    return render(template, scope, &rendering, arena, err) < 0 ? NULL : rendering.text;
}

static json_t *render_string(const char *template, const struct template_scope *scope,
                             struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct template_parts parts;
    if (template_parse(template, &parts, &(size_t){0}, arena, err) < 0)
        return NULL;
    if (parts.count == 1 && !parts.items->literal)
        return value_of(&parts.items->placeholder, scope, err);
    const char *text = template_render(template, scope, arena, err);
    return text ? json_string(text) : NULL;
}

json_t *template_render_json(json_t *value, const struct template_scope *scope, struct error *err)
{
    if (json_is_string(value))
        return render_string(json_string_value(value), scope, err);
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    g_autoptr(json_t) copy = json_is_array(value) ? json_array() : json_object();
    const char *key;
    size_t index;
    json_t *member;
    json_array_foreach (value, index, member)
        if (json_array_append_new(copy, template_render_json(member, scope, err)) < 0)
            return NULL;
    json_object_foreach (value, key, member)
        if (json_object_set_new(copy, key, template_render_json(member, scope, err)) < 0)
            return NULL;
    return g_steal_pointer(&copy);
}

/* Whether a program takes a word for an option is not known, except that a negative number after
 * an option is that option's value. */
static int check_argument(const struct command *command, size_t index,
                          const struct rendering *argument, struct error *err)
{
    bool is_operand = command->operands_from && index >= (size_t)command->operands_from;
    bool follows_option = index && command->argv.items[index - 1][0] == '-';
    if (strlen(argument->text) > SHELL_COMMAND_BYTES_MAX)
        return error_set(err,
                         "argument %zu of its command would be larger than %zu KiB; pass that "
                         "value on standard input, with prompt",
                         index, SHELL_COMMAND_BYTES_MAX / KIB);
    if (argument->text[0] != '-' || !argument->first || is_operand ||
        (argument->starts_with_number && follows_option))
        return 0;
    return error_set(err,
                     "${{ %s }} makes an argument start with a dash, which its command would take "
                     "for an option; put -- before that argument, or join it to its option, as in "
                     "--name=${{ %s }}",
                     argument->first->name, argument->first->name);
}

static const struct command *render_command(const struct command *command,
                                            const struct template_scope *scope, struct arena *arena,
                                            struct error *err)
{
    const char **argv = arena_new(arena, const char *, command->argv.count);
    size_t bytes = 0;
    for (size_t i = 0; i < command->argv.count; i++) {
        struct rendering argument;
        if (render(command->argv.items[i], scope, &argument, arena, err) < 0 ||
            check_argument(command, i, &argument, err) < 0)
            return NULL;
        argv[i] = argument.text;
        if ((bytes += strlen(argv[i])) > ARGUMENTS_MIB_MAX * MIB) {
            error_set(err, "the arguments of its command would be larger than %d MiB",
                      ARGUMENTS_MIB_MAX);
            return NULL;
        }
    }
    struct command *copy = arena_new(arena, struct command, 1);
    *copy = *command;
    copy->argv.items = argv;
    return copy;
}

const struct agent *template_render_agent(const struct agent *agent,
                                          const struct template_scope *scope, struct arena *arena,
                                          struct error *err)
{
    if (!agent->has_templates)
        return agent;
    struct agent *copy = arena_new(arena, struct agent, 1);
    *copy = *agent;
    copy->has_templates = false;
    if (agent->instructions &&
        !(copy->instructions = template_render(agent->instructions, scope, arena, err)))
        return NULL;
    if (copy->instructions && text_is_blank(copy->instructions))
        copy->instructions = NULL;
    if (agent->command && !agent->claude_code &&
        !(copy->command = render_command(agent->command, scope, arena, err)))
        return NULL;
    return copy;
}
