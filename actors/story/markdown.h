/* markdown.h - Markdown as a tree of JSON, from which a page can be built without parsing any HTML.
 */
#ifndef ACTORS_STORY_MARKDOWN_H
#define ACTORS_STORY_MARKDOWN_H
#include "common/base/json.h"

/* A node is a string, or an array of an element's name, an attribute and its children. The
 * attribute is the address of `a` and `img`, the first number of `ol`, and otherwise null. HTML in
 * the text stays text. Caller owns the result, which is NULL if the text is one plain paragraph, or
 * is too long, too deeply nested, or too tangled for the parser. */
json_t *markdown_tree(const char *text);
#endif
