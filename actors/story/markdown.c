#include "actors/story/markdown.h"

#include <md4c.h>
#include <string.h>

#define DEPTH_MAX 32
#define BYTES_MAX ((size_t)256 * 1024)

struct builder {
    json_t *open[DEPTH_MAX];
    size_t depth, elements;
};

/* Takes the attribute. Anything but 0 stops the parser. */
static int open_element(struct builder *builder, const char *name, json_t *attribute)
{
    json_t *element = json_pack("[so?]", name, attribute);
    json_array_append_new(builder->open[builder->depth], element);
    if (builder->depth + 1 == DEPTH_MAX)
        return -1;
    builder->open[++builder->depth] = element;
    builder->elements++;
    return 0;
}

static int add_text(struct builder *builder, const char *text, size_t size)
{
    return json_array_append_new(builder->open[builder->depth], json_stringn(text, size));
}

static int enter_block(MD_BLOCKTYPE type, void *detail, void *context)
{
    static const char *const headings[] = {"h1", "h2", "h3", "h4", "h5", "h6"};
    static const char *const names[] = {[MD_BLOCK_DOC] = "div",     [MD_BLOCK_QUOTE] = "blockquote",
                                        [MD_BLOCK_UL] = "ul",       [MD_BLOCK_OL] = "ol",
                                        [MD_BLOCK_LI] = "li",       [MD_BLOCK_HR] = "hr",
                                        [MD_BLOCK_CODE] = "pre",    [MD_BLOCK_P] = "p",
                                        [MD_BLOCK_TABLE] = "table", [MD_BLOCK_THEAD] = "thead",
                                        [MD_BLOCK_TBODY] = "tbody", [MD_BLOCK_TR] = "tr",
                                        [MD_BLOCK_TH] = "th",       [MD_BLOCK_TD] = "td"};
    if (type == MD_BLOCK_H)
        return open_element(context, headings[((MD_BLOCK_H_DETAIL *)detail)->level - 1], NULL);
    const char *name = type < G_N_ELEMENTS(names) && names[type] ? names[type] : "div";
    return open_element(context, name,
                        type == MD_BLOCK_OL ? json_integer(((MD_BLOCK_OL_DETAIL *)detail)->start)
                                            : NULL);
}

static int enter_span(MD_SPANTYPE type, void *detail, void *context)
{
    static const char *const names[] = {
        [MD_SPAN_EM] = "em",   [MD_SPAN_STRONG] = "strong", [MD_SPAN_A] = "a",
        [MD_SPAN_IMG] = "img", [MD_SPAN_CODE] = "code",     [MD_SPAN_DEL] = "del"};
    const MD_ATTRIBUTE *address = type == MD_SPAN_A     ? &((MD_SPAN_A_DETAIL *)detail)->href
                                  : type == MD_SPAN_IMG ? &((MD_SPAN_IMG_DETAIL *)detail)->src
                                                        : NULL;
    return open_element(context, type < G_N_ELEMENTS(names) ? names[type] : "span",
                        address ? json_stringn(address->size ? address->text : "", address->size)
                                : NULL);
}

/* With some nested links, md4c leaves more spans than it has entered. */
static int leave_block(MD_BLOCKTYPE type, G_GNUC_UNUSED void *detail, void *context)
{
    struct builder *builder = context;
    if (type == MD_BLOCK_DOC ? builder->depth != 1 : builder->depth < 2)
        return -1;
    builder->depth--;
    return 0;
}

static int leave_span(G_GNUC_UNUSED MD_SPANTYPE type, G_GNUC_UNUSED void *detail, void *context)
{
    return leave_block(MD_BLOCK_P, NULL, context);
}

/* md4c leaves entities to its caller. A rare one gives 0, and is shown as it was written. */
static gunichar character_of(const char *entity)
{
    static const struct {
        const char *name;
        gunichar character;
    } common[] = {{"&amp;", '&'},  {"&lt;", '<'},    {"&gt;", '>'},
                  {"&quot;", '"'}, {"&apos;", '\''}, {"&nbsp;", 0xa0}};
    for (size_t i = 0; i < G_N_ELEMENTS(common); i++)
        if (g_str_has_prefix(entity, common[i].name))
            return common[i].character;
    if (entity[1] != '#')
        return 0;
    bool is_hex = g_ascii_tolower(entity[2]) == 'x';
    gunichar character = (gunichar)g_ascii_strtoull(entity + 2 + is_hex, NULL, is_hex ? 16 : 10);
    return g_unichar_validate(character) ? character : 0;
}

static int on_text(MD_TEXTTYPE type, const MD_CHAR *text, MD_SIZE size, void *context)
{
    gunichar character = type == MD_TEXT_ENTITY ? character_of(text) : 0;
    char encoded[6];
    if (character)
        return add_text(context, encoded, (size_t)g_unichar_to_utf8(character, encoded));
    return add_text(context, text, size);
}

json_t *markdown_tree(const char *text)
{
    static const MD_PARSER parser = {.flags =
                                         MD_FLAG_NOHTML | MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH,
                                     .enter_block = enter_block,
                                     .leave_block = leave_block,
                                     .enter_span = enter_span,
                                     .leave_span = leave_span,
                                     .text = on_text};
    size_t size = strlen(text);
    g_autoptr(json_t) top = json_array();
    struct builder builder = {{top}};
    if (size > BYTES_MAX || md_parse(text, (MD_SIZE)size, &parser, &builder) != 0)
        return NULL;
    json_t *document = json_array_get(top, 0);
    const char *first = json_string_value(json_array_get(json_array_get(document, 2), 0));
    return builder.elements <= 2 && (!first || g_str_equal(first, "p")) ? NULL
                                                                        : json_incref(document);
}
