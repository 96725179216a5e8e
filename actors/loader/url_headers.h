/* url_headers.h - the keys that providers and MCP servers share: a URL, and headers. */
#ifndef ACTORS_LOADER_URL_HEADERS_H
#define ACTORS_LOADER_URL_HEADERS_H
#include "actors/loader/map_keys.h"

/* Reads a struct header_env_list, and adds its variables to loader->secrets. */
key_reader read_headers_env;

/* NULL unless it is http or https with no credentials. No error repeats the URL, which may hold a
 * password. Caller owns the result. */
GUri *parse_url(struct loader *loader, const struct node *node, const char *url);
#endif
