#include "actors/cli/show_story.h"

#include "actors/cli/describe.h"
#include "actors/cli/print.h"
#include "actors/client/blocking.h"
#include "actors/story/story.h"
#include "common/base/each.h"
#include "common/base/text.h"
#include "common/pipeline/attachments.h"

#define INDENT_COLUMNS 2
#define ITEM_COLUMNS 60

static void print_cost(const struct story_cost *cost, struct arena *arena)
{
    struct spending spending = {.input_tokens = cost->input_tokens,
                                .cached_input_tokens = cost->cached_input_tokens,
                                .output_tokens = cost->output_tokens,
                                .cost_nanousd = cost->nanousd,
                                .unconfirmed_nanousd = cost->unconfirmed_nanousd,
                                .cost_unknown = cost->unpriced_calls > 0,
                                .tokens_unknown = cost->unconfirmed_nanousd > 0};
    if (cost->input_tokens || cost->nanousd || cost->unconfirmed_nanousd || cost->unpriced_calls)
        print(stdout, DIM, " · %s", describe_spending(&spending, arena));
    print(stdout, PLAIN, "\n");
}

static void print_heading(const struct story_node *node, int indent, struct arena *arena)
{
    print(stdout, BOLD, "\n%*s%s", indent, "", node->label);
    if (node->kind == STORY_PART && node->text)
        print(stdout, BOLD, ": %s", one_line(node->text, ITEM_COLUMNS, arena));
    const struct story_node *above = node->parent;
    while (above && above->kind != STORY_TURN)
        above = above->parent;
    if (above && node->kind == STORY_TURN)
        print(stdout, DIM, " for %s", above->label);
    if (node->handoff)
        print(stdout, DIM, " · handed over to %s", node->handoff);
    else if (story_state(node))
        print(stdout, DIM, " · %s", node->error ? node->error : story_state(node));
    print_cost(&node->cost, arena);
}

static void print_indented(const char *text, int indent)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line || line[1])
            print(stdout, PLAIN, "%*s%s\n", **line ? indent : 0, "", *line);
}

static void print_prompt(const struct story_node *node, int indent, struct arena *arena)
{
    g_autofree char *label = g_ascii_strdown(node->label, -1);
    print(stdout, BOLD, "\n%*s%s\n", indent, "", label);
    if (node->text)
        print_indented(node->text, indent);
    EACH (attachment, node->attachments) {
        g_autofree char *line = text_line_for_terminal(attachment_describe(attachment, arena));
        print(stdout, DIM, "%*sattached: %s\n", indent, "", line);
    }
}

/* What happened between turns, and what a person answered. The steps of a turn are left to --full.
 */
static bool is_remark(const struct story_node *node)
{
    return node->text && (node->kind == STORY_APPROVAL ||
                          (node->kind == STORY_NOTE && node->parent->kind != STORY_TURN));
}

static void print_remark(const struct story_node *node, int indent)
{
    g_autofree char *line = text_line_for_terminal(node->text);
    print(stdout, DIM, "%s%*s[%s%s%s]\n", node->kind == STORY_NOTE ? "\n" : "", indent, "",
          node->label ? node->label : "", node->label ? ": " : "", line);
}

static void print_node(const struct story_node *node, int indent, struct arena *arena)
{
    bool has_heading =
        node->kind == STORY_GROUP || node->kind == STORY_PART || node->kind == STORY_TURN;
    if (has_heading)
        print_heading(node, indent, arena);
    if (node->kind == STORY_TURN && node->text)
        print_indented(node->text, indent);
    else if (node->kind == STORY_PROMPT)
        print_prompt(node, indent, arena);
    else if (is_remark(node))
        print_remark(node, indent);
    if (node->children)
        EACH_IN (const struct story_node, child, node->children)
            print_node(child, indent + (has_heading ? INDENT_COLUMNS : 0), arena);
}

static void on_record(void *story, const struct record *record)
{
    story_feed(story, record);
}

int show_story(struct client *client, const struct msg_result *page, struct error *err)
{
    g_autoptr(Story) story = story_create();
    if (client_read_history(client, page->result->id, page->seq, on_record, story, err) < 0)
        return -1;
    print_node(story->nodes->pdata[0], 0, story->arena);
    return 0;
}
