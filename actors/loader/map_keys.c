#include "actors/loader/map_keys.h"

#include <inttypes.h>
#include <string.h>

#include "actors/loader/nearest.h"
#include "common/base/duration.h"
#include "common/base/limits.h"
#include "common/base/money.h"
#include "common/base/text.h"

#define SECONDS_MIN 0.001
#define SECONDS_MAX (30 * 24 * 3600)
/* Providers' API keys are at least this long. */
#define API_KEY_BYTES_MIN 32

#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

const struct map_key *map_keys_find(const struct map_key *keys, const char *name)
{
    for (; keys->name; keys++)
        if (strcmp(keys->name, name) == 0)
            return keys;
    return NULL;
}

/* What providers' APIs and other tools call a setting, which is too unlike ours to be found by its
 * spelling. */
static const struct foreign_key {
    const char *names; /* between spaces */
    const char *ours;
    const char *advice; /* or NULL, if only the name differs */
} foreign_keys[] = {
    {"reasoning_effort thinking thinking_budget thinking_level think", "effort",
     "write effort: high"},
    {"system system_prompt system_message role goal backstory", "instructions"},
    {"max_output_tokens max_completion_tokens max_new_tokens", "max_tokens"},
    {"response_format json_schema output_type schema", "output_schema"},
    {"max_iterations max_iter", "max_steps"},
    {"top_p top_k seed stop frequency_penalty presence_penalty", "request",
     "put it under request, as in request: {top_p: 0.9}"},
};

static const struct foreign_key *find_foreign_key(const struct map_key *keys, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(foreign_keys); i++) {
        g_auto(GStrv) names = g_strsplit(foreign_keys[i].names, " ", -1);
        if (g_strv_contains((const char **)names, name) &&
            map_keys_find(keys, foreign_keys[i].ours))
            return &foreign_keys[i];
    }
    return NULL;
}

static int fail_unknown_key(struct loader *loader, const struct node *member,
                            const struct map_key *keys, const char *what)
{
    const struct foreign_key *foreign = find_foreign_key(keys, member->key);
    if (foreign)
        return loader_fail(loader, member, "unknown key %s in %s; %s",
                           loader_quote(loader, member->key), what,
                           foreign->advice ? foreign->advice
                                           : arena_printf(loader->source.arena,
                                                          "did you mean \"%s\"?", foreign->ours));
    struct nearest nearest = {.word = member->key};
    for (; keys->name; keys++)
        nearest_offer(&nearest, keys->name);
    return loader_fail(loader, member, "unknown key %s in %s; %s",
                       loader_quote(loader, member->key), what,
                       nearest_advice(&nearest, loader->source.arena));
}

int map_keys_read(struct loader *loader, const struct node *map, const struct map_key *keys,
                  const char *what, void *target)
{
    if (map->kind != NODE_MAP && !node_is_null(map))
        return loader_fail(loader, map, "%s must be a map; write its keys, such as \"%s: ...\"",
                           what, keys->name);
    EACH (member, map->children) {
        const struct map_key *key = map_keys_find(keys, member->key);
        if (!key)
            return fail_unknown_key(loader, member, keys, what);
        if (node_is_null(member) && !key->reads_null)
            continue;
        if (key->read(loader, member, (char *)target + key->offset) < 0)
            return -1;
    }
    for (const struct map_key *key = keys; key->name; key++) {
        const struct node *member = node_member(map, key->name);
        if (key->is_required && (!member || node_is_null(member)))
            return loader_fail(loader, map, "%s has no \"%s\"; add it", what, key->name);
    }
    return 0;
}

int expect_map(struct loader *loader, const struct node *node, const char *example)
{
    if (node->kind == NODE_MAP)
        return 0;
    return loader_fail(loader, node, "%s must be a map; write it like %s: %s", node->key, node->key,
                       example);
}

int expect_scalars(struct loader *loader, const struct node *node, const char *example)
{
    if (node->kind != NODE_LIST)
        return loader_fail(loader, node, "%s must be a list; write it like %s: %s", node->key,
                           node->key, example);
    EACH (item, node->children)
        if (item->kind != NODE_SCALAR)
            return loader_fail(loader, item,
                               "each item of %s must be text, as in %s; quote text that holds "
                               "any of : { } [ ]",
                               node->key, example);
    return 0;
}

int check_name(struct loader *loader, const struct node *node, const char *what, const char *name)
{
    if (text_is_blank(name))
        return loader_fail(loader, node, "the %s's name is empty; give it one", what);
    if (strlen(name) > NAME_BYTES_MAX)
        return loader_fail(loader, node, "the %s name %s is longer than %d bytes; shorten it", what,
                           loader_quote(loader, name), NAME_BYTES_MAX);
    g_autofree char *printable = text_line_for_terminal(name);
    if (strcmp(printable, name) != 0)
        return loader_fail(loader, node, "the %s name %s has a control character; remove it", what,
                           loader_quote(loader, name));
    return 0;
}

static bool is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* Some API keys are valid as a variable's name. But a real name of that length is in one case, with
 * underscores. */
static bool looks_like_api_key(const char *text)
{
    return strlen(text) >= API_KEY_BYTES_MIN && strpbrk(text, LOWER_CASE) &&
           (strpbrk(text, UPPER_CASE) || !strchr(text, '_'));
}

int check_variable(struct loader *loader, const struct node *node, const char *key)
{
    if (node->kind == NODE_SCALAR && is_made_of(node->text, UPPER_CASE LOWER_CASE DIGITS "_") &&
        !g_ascii_isdigit(*node->text) && !looks_like_api_key(node->text))
        return 0;
    return loader_fail(loader, node,
                       "%s takes the name of an environment variable, not its value; export the "
                       "value, and write only the name, such as MY_KEY",
                       key);
}

static bool is_number_within(const struct node *node, double min, double max, double *value)
{
    if (node->kind != NODE_SCALAR || !is_made_of(node->text, DIGITS "+-.eE"))
        return false;
    char *end = NULL;
    *value = g_ascii_strtod(node->text, &end);
    return !*end && *value >= min && *value <= max;
}

int parse_real(struct loader *loader, const struct node *node, double min, double max,
               double *value)
{
    if (is_number_within(node, min, max, value))
        return 0;
    return loader_fail(loader, node, "%s must be a number from %.10g to %.10g, with no unit",
                       node->key, min, max);
}

int parse_int(struct loader *loader, const struct node *node, int64_t min, int64_t max,
              int64_t *value)
{
    double real = 0;
    if (!is_number_within(node, (double)min, (double)max, &real) || real != (double)(int64_t)real)
        return loader_fail(loader, node, "%s must be a whole number from %" PRId64 " to %" PRId64,
                           node->key, min, max);
    *value = (int64_t)real;
    return 0;
}

int parse_choice(struct loader *loader, const struct node *node, const char *const *choices)
{
    const char *text = NULL;
    if (read_text(loader, node, &text) < 0)
        return -1;
    struct nearest nearest = {.word = text};
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], text) == 0)
            return i;
        nearest_offer(&nearest, choices[i]);
    }
    return loader_fail(loader, node, "unknown %s %s; %s", node->key, loader_quote(loader, text),
                       nearest_advice(&nearest, loader->source.arena));
}

int read_node(UNUSED struct loader *loader, const struct node *node, void *slot)
{
    *(const struct node **)slot = node;
    return 0;
}

int read_text(struct loader *loader, const struct node *node, void *slot)
{
    if (node->kind != NODE_SCALAR)
        return loader_fail(loader, node, "%s must be text, not a %s; put it in quotes", node->key,
                           node->kind == NODE_MAP ? "map" : "list");
    *(const char **)slot = node->text;
    return 0;
}

bool node_is_bool(const struct node *node, bool *value)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; node->kind == NODE_SCALAR && i < G_N_ELEMENTS(spellings); i++) {
        if (g_ascii_strcasecmp(node->text, spellings[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

int read_bool(struct loader *loader, const struct node *node, void *slot)
{
    if (node_is_bool(node, slot))
        return 0;
    return loader_fail(loader, node, "%s must be true or false", node->key);
}

int read_seconds(struct loader *loader, const struct node *node, void *slot)
{
    double seconds = 0;
    if (parse_real(loader, node, SECONDS_MIN, SECONDS_MAX, &seconds) < 0)
        return -1;
    *(int64_t *)slot = (int64_t)((seconds + SECONDS_MIN / 2) * 1000);
    return 0;
}

int read_usd(struct loader *loader, const struct node *node, void *slot)
{
    struct maybe_int *amount = slot;
    double usd = 0;
    if (parse_real(loader, node, 0, money_to_usd(NANOUSD_MAX), &usd) < 0)
        return -1;
    amount->known = money_from_usd(usd, &amount->value);
    return 0;
}

int read_variables(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_scalars(loader, node, "[CI, GITHUB_TOKEN]") < 0)
        return -1;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char **names = loader_new(loader, const char *, node->children.count);
    size_t count = 0;
    EACH (item, node->children) {
        if (check_variable(loader, item, node->key) < 0)
            return -1;
        if (!g_hash_table_add(seen, (char *)item->text))
            return loader_fail(loader, item, "duplicate name %s in %s; remove one",
                               loader_quote(loader, item->text), node->key);
        /* Only names that look like secrets are redacted: the value of PROJECT_DIR must survive in
         * a command's output. */
        if (g_regex_match_simple("(^|_)(\\w*KEY|TOKEN|SECRET|PASS(WORD|WD)?|CREDENTIALS?)$",
                                 item->text, G_REGEX_CASELESS, 0))
            loader_add_secret(loader, item->text);
        if (loader_getenv(loader, item->text) && !loader->options->for_fleet)
            g_tree_insert(loader->expected, (char *)item->text, (char *)item->text);
        names[count++] = item->text;
    }
    *(struct texts *)slot = (struct texts){names, count};
    return 0;
}

int read_every(struct loader *loader, const struct node *node, void *slot)
{
    int64_t *every_ms = slot;
    if (node->kind == NODE_SCALAR && duration_parse(node->text, every_ms) && *every_ms >= 1000 &&
        *every_ms <= (int64_t)WAKEUP_DELAY_S_MAX * 1000)
        return 0;
    return loader_fail(loader, node, "every must be from 1s to 30d, written like 90s, 5m or 1h30m");
}
