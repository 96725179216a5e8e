#include "actors/model/frame.h"

#include <string.h>

#include "actors/model/dialect.h"
#include "actors/model/effort.h"
#include "common/base/json.h"
#include "common/base/money.h"

/* It holds the messages' place in their list. No other JSON has it, since it is not UTF-8. */
#define GAP "\xFF"

/* Objects are merged and lists are joined, so that what troupe put in them stays. */
static void merge(json_t *body, json_t *fields)
{
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value) {
        json_t *present = json_object_get(body, key);
        if (json_is_object(present) && json_is_object(value))
            merge(present, value);
        else if (json_is_array(present) && json_is_array(value))
            json_array_extend(present, value);
        else
            json_object_set(body, key, value);
    }
}

/* OpenRouter takes dollars for a million tokens, as text. A lower limit of the user's own stays. */
static void limit_price(json_t *limits, const char *key, int64_t nanousd)
{
    const json_t *own = member(limits, key);
    double own_usd =
        json_is_string(own) ? g_ascii_strtod(json_string_value(own), NULL) : json_number_value(own);
    if (own_usd > 0 && own_usd < money_to_usd(nanousd))
        return;
    g_autoptr(json_t) usd = json_real(money_to_usd(nanousd));
    g_autofree char *text = json_write(usd, 0);
    json_object_set_new(limits, key, json_string(text));
}

static json_t *object_at(json_t *parent, const char *key)
{
    if (!json_is_object(member(parent, key)))
        json_object_set_new(parent, key, json_object());
    return member(parent, key);
}

/* Keeps a router from choosing a host that charges more than the budget holds. */
static void limit_prices(json_t *body, const struct model *model, int64_t held_tokens)
{
    const struct rate *rate = model->rates.items;
    EACH (tier, model->rates)
        if (held_tokens > tier->above_input_tokens)
            rate = tier;
    json_t *limits = object_at(object_at(body, "provider"), "max_price");
    limit_price(limits, "prompt", rate->input);
    limit_price(limits, "completion", rate->output);
}

struct frame frame_encode(const struct request *request, int64_t held_tokens, struct arena *arena)
{
    const struct model *model = request->model;
    const struct dialect *dialect = dialect_of(model->provider->api);
    json_auto_t *body = dialect->frame(request);
    if (request->messages.count)
        json_array_append_new(member(body, dialect->messages_key), json_string_nocheck(GAP));
    json_auto_t *effort = model->effort ? effort_fields(model) : NULL;
    json_auto_t *users_fields = model->request ? json_read(model->request, 0, NULL) : NULL;
    merge(body, effort);
    /* Servers refuse these in a request that has no tools, as that for a summary has not. */
    if (!request->tools.count && !member(users_fields, "tools")) {
        json_object_del(users_fields, "tool_choice");
        json_object_del(users_fields, "parallel_tool_calls");
    }
    merge(body, users_fields);
    if (held_tokens && model->rates.count && request->quirks.routes_to_hosts)
        limit_prices(body, model, held_tokens);
    char *text = arena_adopt(arena, json_text(body));
    char *gap = strstr(text, "\"" GAP "\"");
    if (!gap)
        return (struct frame){text};
    *gap = '\0';
    return (struct frame){text, gap + strlen("\"" GAP "\"")};
}
