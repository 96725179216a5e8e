/* tree_yaml.c - takes libyaml's events one at a time, so that a limit stops the parser early. */
#include <string.h>
#include <yaml.h>

#include "actors/loader/pasted_text.h"
#include "actors/loader/tree_builder.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

static int fail_syntax(const struct source *source, const yaml_parser_t *parser)
{
    if (parser->error == YAML_READER_ERROR)
        return source_fail(source, source_line_at(source, parser->problem_offset),
                           "not valid YAML: %s; remove the character U+%04X", parser->problem,
                           (unsigned)parser->problem_value);
    const char *context = "";
    if (parser->context)
        context = arena_printf(source->arena, " %s from line %zu", parser->context,
                               parser->context_mark.line + 1);
    return source_fail(source, parser->problem_mark.line + 1,
                       "not valid YAML: %s%s; indent with spaces, close quotes and brackets, and "
                       "quote text that holds any of : { } [ ]",
                       parser->problem, context);
}

/* To ignore a tag would change what was meant, as in "!include x" or "!important: be brief". */
static int check_tag(const struct source *source, size_t line, const yaml_char_t *tag,
                     const char *allowed)
{
    if (!tag || strcmp((const char *)tag, allowed) == 0)
        return 0;
    return source_fail(source, line,
                       "the YAML tag %s is not supported; remove it, or quote text that starts "
                       "with !",
                       source_quote(source, (const char *)tag));
}

static int on_event(const struct source *source, struct builder *builder, const yaml_event_t *event)
{
    size_t line = event->start_mark.line + 1;
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        if (check_tag(source, line, event->data.scalar.tag, YAML_STR_TAG) < 0)
            return -1;
        if (event->data.scalar.plain_implicit &&
            pasted_text_has_odd_edge((const char *)event->data.scalar.value))
            return source_fail(
                source, line,
                "%s begins or ends with an invisible character; remove it, or quote the word",
                source_quote(source, (const char *)event->data.scalar.value));
        return builder_scalar(
            builder, line, (struct bytes){event->data.scalar.value, event->data.scalar.length},
            event->data.scalar.plain_implicit, (const char *)event->data.scalar.anchor);
    case YAML_SEQUENCE_START_EVENT:
        if (check_tag(source, line, event->data.sequence_start.tag, YAML_SEQ_TAG) < 0)
            return -1;
        return builder_open(builder, line, NODE_LIST,
                            (const char *)event->data.sequence_start.anchor);
    case YAML_MAPPING_START_EVENT:
        if (check_tag(source, line, event->data.mapping_start.tag, YAML_MAP_TAG) < 0)
            return -1;
        return builder_open(builder, line, NODE_MAP,
                            (const char *)event->data.mapping_start.anchor);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return builder_close(builder);
    case YAML_ALIAS_EVENT:
        return builder_alias(builder, line, (const char *)event->data.alias.anchor);
    default:
        return 0;
    }
}

/* libyaml compares every %TAG directive with every other before it gives its first event. */
static int check_directives(const struct source *source)
{
    g_autoptr(GRegex) directive = g_regex_new("(?:^|\\R)\\K%TAG[ \t]", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int offset = 0;
    if (!g_regex_match(directive, source->text, 0, &match))
        return 0;
    g_match_info_fetch_pos(match, 0, &offset, NULL);
    return source_fail(source, source_line_at(source, (size_t)offset),
                       "%%TAG directives are not supported; remove this line");
}

int tree_read_yaml(const struct source *source, struct builder *builder)
{
    if (check_directives(source) < 0)
        return -1;
    g_auto(yaml_parser_t) parser;
    if (!yaml_parser_initialize(&parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)source->text, strlen(source->text));
    for (int documents = 0;;) {
        g_auto(yaml_event_t) event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return fail_syntax(source, &parser);
        if (event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (event.type == YAML_DOCUMENT_START_EVENT && documents++)
            return source_fail(source, event.start_mark.line + 1,
                               "a second YAML document starts here; keep one pipeline in a file");
        if (on_event(source, builder, &event) < 0)
            return -1;
    }
}
