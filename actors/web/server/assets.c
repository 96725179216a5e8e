#include "actors/web/server/assets.h"

struct asset {
    const char *name;
    const char *bytes;
    size_t size;
};

/* Made by embed.cmake. */
static const struct asset assets[] = {
#include "assets.inc"
};

static const char *const types[][2] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
    {".json", "application/json"},
};

static const struct asset *find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++)
        if (g_str_equal(assets[i].name, name))
            return &assets[i];
    return NULL;
}

bool assets_have(const char *name)
{
    return find(name) != NULL;
}

void assets_serve(struct exchange *exchange)
{
    const struct asset *asset = find(exchange->operand);
    const char *type = "application/octet-stream";
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(asset->name, types[i][0]))
            type = types[i][1];
    exchange_respond(
        exchange, MHD_HTTP_OK, type,
        MHD_create_response_from_buffer(asset->size, (void *)asset->bytes, MHD_RESPMEM_PERSISTENT));
}

void assets_serve_openapi(struct exchange *exchange)
{
    exchange->operand = "openapi.json";
    assets_serve(exchange);
}
