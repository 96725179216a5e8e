#include "common/base/json.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#define SWEEP_SIZE_MIN 1024
/* Every integer of this many digits fits 64 bits. */
#define SAFE_DIGITS 18
/* Far past any exponent that means something, and safe to add a text's length to. */
#define EXPONENT_MAX (INT64_MAX / 2)

/* A jansson value has no room for its text, so the texts are kept here, by value. The table holds a
 * reference to each, so an address is never reused while it is a key. An entry whose reference is
 * the only one left is dropped when the table has doubled. */
static struct {
    GMutex lock;
    GHashTable *by_value;
    guint sweep_size;
} spellings;

static void release(void *number)
{
    json_decref(number);
}

static gboolean is_unused(void *number, G_GNUC_UNUSED void *text, G_GNUC_UNUSED void *context)
{
    return ((json_t *)number)->refcount == 1;
}

static void remember_spelling(json_t *real, const char *text)
{
    g_mutex_lock(&spellings.lock);
    if (!spellings.by_value)
        spellings.by_value = g_hash_table_new_full(NULL, NULL, release, g_free);
    if (g_hash_table_size(spellings.by_value) >= spellings.sweep_size) {
        g_hash_table_foreach_remove(spellings.by_value, is_unused, NULL);
        spellings.sweep_size = MAX(SWEEP_SIZE_MIN, 2 * g_hash_table_size(spellings.by_value));
    }
    g_hash_table_insert(spellings.by_value, json_incref(real), g_strdup(text));
    g_mutex_unlock(&spellings.lock);
}

/* It lasts as long as the value. NULL for a real that was not read from text. */
static const char *spelling_of(const json_t *real)
{
    g_mutex_lock(&spellings.lock);
    const char *text = spellings.by_value ? g_hash_table_lookup(spellings.by_value, real) : NULL;
    g_mutex_unlock(&spellings.lock);
    return text;
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && g_ascii_isdigit(*at))
        at++;
    return at;
}

static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at < end ? at + 1 : end;
}

static bool is_in_number(char c)
{
    return g_ascii_isdigit(c) || c == '-' || c == '+' || c == '.' || c == 'e' || c == 'E';
}

/* Whether the token is a valid number that jansson would not hold as an integer. */
static bool needs_spelling(const char *token, const char *end)
{
    const char *digits = token + (*token == '-');
    const char *at = skip_digits(digits, end);
    if (at == digits || (*digits == '0' && at > digits + 1))
        return false;
    if (at == end && at - digits <= SAFE_DIGITS)
        return *token == '-' && *digits == '0';
    if (at == end) {
        g_autofree char *text = g_strndup(token, (size_t)(end - token));
        return !g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, NULL, NULL);
    }
    if (*at == '.') {
        digits = at + 1;
        if ((at = skip_digits(digits, end)) == digits)
            return false;
    }
    if (at < end && g_ascii_tolower(*at) == 'e') {
        digits = at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-'));
        if ((at = skip_digits(digits, end)) == digits)
            return false;
    }
    return at == end;
}

/* The text with each such number moved to `tokens`, and its index left in its place as a real.
 * NULL if there is none, which is the usual case and costs no copy. */
static GString *extract_numbers(const char *bytes, const char *end, GPtrArray **tokens)
{
    GString *text = NULL;
    const char *copied = bytes;
    for (const char *at = bytes; at < end;) {
        const char *token = at;
        at = *at == '"' ? skip_string(at, end) : at + 1;
        if (*token != '-' && !g_ascii_isdigit(*token))
            continue;
        while (at < end && is_in_number(*at))
            at++;
        if (!needs_spelling(token, at))
            continue;
        if (!text) {
            text = g_string_sized_new((size_t)(end - bytes));
            *tokens = g_ptr_array_new_with_free_func(g_free);
        }
        g_string_append_len(text, copied, token - copied);
        g_string_append_printf(text, " %u.0", (*tokens)->len);
        g_ptr_array_add(*tokens, g_strndup(token, (size_t)(at - token)));
        copied = at;
    }
    return text ? g_string_append_len(text, copied, end - copied) : NULL;
}

static void restore_numbers(json_t *value, const GPtrArray *tokens)
{
    /* Only with JSON_DISABLE_EOF_CHECK can a real be no index: "1.5-" is read as far as it goes. */
    double index = json_real_value(value);
    if (json_is_real(value) && index >= 0 && index < tokens->len) {
        const char *token = tokens->pdata[(guint)index];
        double nearest = g_ascii_strtod(token, NULL);
        json_real_set(value, CLAMP(nearest, -DBL_MAX, DBL_MAX));
        remember_spelling(value, token);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        restore_numbers(json_array_get(value, i), tokens);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        restore_numbers(json_object_iter_value(at), tokens);
}

json_t *json_read_bytes(const char *bytes, size_t size, size_t flags, json_error_t *problem)
{
    g_autoptr(GPtrArray) tokens = NULL;
    g_autoptr(GString) text = size ? extract_numbers(bytes, bytes + size, &tokens) : NULL;
    if (!text)
        return json_loadb(bytes, size, flags, problem);
    json_t *value = json_loadb(text->str, text->len, flags, problem);
    if (value) {
        restore_numbers(value, tokens);
    } else if (problem) {
        /* The error should quote the text that was given, unless that trips over a number first. */
        json_error_t original;
        g_autoptr(json_t) none =
            json_loadb(bytes, size, flags | JSON_DECODE_INT_AS_REAL, &original);
        if (!none && json_error_code(&original) != json_error_numeric_overflow)
            *problem = original;
    }
    return value;
}

json_t *json_read(const char *text, size_t flags, json_error_t *problem)
{
    return json_read_bytes(text, text ? strlen(text) : 0, flags, problem);
}

static void write_number(GString *out, const json_t *number)
{
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    if (json_is_integer(number)) {
        g_string_append_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(number));
        return;
    }
    const char *spelling = spelling_of(number);
    if (spelling) {
        g_string_append(out, spelling);
        return;
    }
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    double real = json_real_value(number);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], real), NULL) == real)
            break;
    g_string_append(out, text);
    if (!strpbrk(text, ".e"))
        g_string_append(out, ".0");
}

/* sign * 0.DIGITS * 10^exponent, with no zero at either end of the digits. Zero has none. */
struct decimal {
    int sign;
    GString *digits;
    int64_t exponent;
};

static void decimal_clear(struct decimal *decimal)
{
    g_string_free(decimal->digits, TRUE);
}
typedef struct decimal Decimal;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Decimal, decimal_clear)

static struct decimal decimal_of(const json_t *number)
{
    GString *text = g_string_new(NULL);
    write_number(text, number);
    int sign = *text->str == '-' ? -1 : 1;
    size_t length = strcspn(text->str, "eE");
    int64_t exponent = text->str[length] ? g_ascii_strtoll(text->str + length + 1, NULL, 10) : 0;
    g_string_erase(g_string_truncate(text, length), 0, sign < 0);
    size_t point = strcspn(text->str, ".");
    if (point < text->len)
        g_string_erase(text, (gssize)point, 1);
    size_t zeros = strspn(text->str, "0");
    g_string_erase(text, 0, (gssize)zeros);
    while (text->len && text->str[text->len - 1] == '0')
        g_string_truncate(text, text->len - 1);
    if (!text->len)
        return (struct decimal){0, text, 0};
    exponent = CLAMP(exponent, -EXPONENT_MAX, EXPONENT_MAX);
    return (struct decimal){sign, text, exponent + (int64_t)point - (int64_t)zeros};
}

int json_number_compare(const json_t *a, const json_t *b)
{
    g_auto(Decimal) left = decimal_of(a);
    g_auto(Decimal) right = decimal_of(b);
    if (left.sign != right.sign)
        return left.sign < right.sign ? -1 : 1;
    if (left.exponent != right.exponent)
        return left.exponent < right.exponent ? -left.sign : left.sign;
    int order = strcmp(left.digits->str, right.digits->str);
    return left.sign * CLAMP(order, -1, 1);
}

bool json_number_is_whole(const json_t *number)
{
    return json_is_integer(number) || json_number_is_multiple(number, 1);
}

bool json_number_is_multiple(const json_t *number, uint64_t unit)
{
    g_auto(Decimal) decimal = decimal_of(number);
    int64_t length = (int64_t)decimal.digits->len;
    if (decimal.exponent < length)
        return false;
    /* A 64-bit unit has fewer than 64 factors of 2 or of 5, so further zeros change nothing. */
    int64_t places = MIN(decimal.exponent, length + 64);
    __extension__ unsigned __int128 rest = 0;
    for (int64_t i = 0; i < places; i++)
        rest = (rest * 10 + (unsigned)(i < length ? decimal.digits->str[i] - '0' : 0)) % unit;
    return rest == 0;
}

struct writer {
    GString *out;
    size_t flags;
    bool by_value; /* equal numbers are written alike */
};

static void write_string(GString *out, const char *text, size_t size)
{
    static const char plain[] = "\"\\\b\f\n\r\t";
    static const char escaped[] = "\"\\bfnrt";
    const char *copied = text;
    g_string_append_c(out, '"');
    for (const char *at = text; at < text + size; at++) {
        if ((unsigned char)*at >= ' ' && *at != '"' && *at != '\\')
            continue;
        g_string_append_len(out, copied, at - copied);
        copied = at + 1;
        const char *known = *at ? strchr(plain, *at) : NULL;
        if (known)
            g_string_append_c(g_string_append_c(out, '\\'), escaped[known - plain]);
        else
            g_string_append_printf(out, "\\u%04X", (unsigned)*at);
    }
    g_string_append_c(g_string_append_len(out, copied, text + size - copied), '"');
}

static void write_mark(const struct writer *writer, char mark)
{
    g_string_append_c(writer->out, mark);
    if (!(writer->flags & JSON_COMPACT))
        g_string_append_c(writer->out, ' ');
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(json_object_iter_key(*(void *const *)a), json_object_iter_key(*(void *const *)b));
}

static void write_value(const struct writer *writer, const json_t *value);

static void write_member(const struct writer *writer, void *member, bool is_first)
{
    const char *key = json_object_iter_key(member);
    if (!is_first)
        write_mark(writer, ',');
    write_string(writer->out, key, strlen(key));
    write_mark(writer, ':');
    write_value(writer, json_object_iter_value(member));
}

static void write_sorted_members(const struct writer *writer, json_t *object)
{
    g_autoptr(GPtrArray) members = g_ptr_array_sized_new((guint)json_object_size(object));
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        g_ptr_array_add(members, at);
    g_ptr_array_sort(members, compare_keys);
    for (guint i = 0; i < members->len; i++)
        write_member(writer, members->pdata[i], i == 0);
}

static void write_object(const struct writer *writer, json_t *object)
{
    void *first = json_object_iter(object);
    g_string_append_c(writer->out, '{');
    if (writer->flags & JSON_SORT_KEYS)
        write_sorted_members(writer, object);
    else
        for (void *at = first; at; at = json_object_iter_next(object, at))
            write_member(writer, at, at == first);
    g_string_append_c(writer->out, '}');
}

static void write_value(const struct writer *writer, const json_t *value)
{
    GString *out = writer->out;
    if (json_is_object(value)) {
        write_object(writer, (json_t *)value);
    } else if (json_is_array(value)) {
        g_string_append_c(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (i)
                write_mark(writer, ',');
            write_value(writer, json_array_get(value, i));
        }
        g_string_append_c(out, ']');
    } else if (json_is_string(value)) {
        write_string(out, json_string_value(value), json_string_length(value));
    } else if (json_is_number(value) && writer->by_value) {
        g_auto(Decimal) decimal = decimal_of(value);
        g_string_append_printf(out, "%s0.%s0e%" PRId64, decimal.sign < 0 ? "-" : "",
                               decimal.digits->str, decimal.exponent);
    } else if (json_is_number(value)) {
        write_number(out, value);
    } else if (value) {
        g_string_append(out, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
    }
}

void json_append(GString *out, const json_t *value, size_t flags)
{
    write_value(&(struct writer){out, flags}, value);
}

char *json_write(const json_t *value, size_t flags)
{
    GString *out = g_string_new(NULL);
    json_append(out, value, flags);
    return g_string_free(out, FALSE);
}

char *json_identity(const json_t *value)
{
    struct writer writer = {g_string_new(NULL), JSON_COMPACT | JSON_SORT_KEYS, true};
    write_value(&writer, value);
    return g_string_free(writer.out, FALSE);
}

json_t *json_clone(json_t *value)
{
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, json_clone(json_array_get(value, i)));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        json_object_set_new(copy, json_object_iter_key(at), json_clone(json_object_iter_value(at)));
    return copy;
}
