#include "actors/batch/judge.h"

#include <string.h>

#include "actors/table/heading.h"
#include "common/base/text.h"

#define REPLY_SHOWN_BYTES_MAX 200

static bool is_same_name(const char *a, const char *b)
{
    g_autofree char *left = heading_key(a);
    g_autofree char *right = heading_key(b);
    return g_str_equal(left, right);
}

bool judge_has_input(const struct pipeline *judge, const char *heading)
{
    EACH (input, judge->inputs)
        if (is_same_name(input->name, heading))
            return true;
    return false;
}

json_t *judge_row(const struct pipeline *judge, const struct batch_row *row, const char *output)
{
    json_t *cells = json_pack("{sOssss}", "id", row->id, TASK_COLUMN, row->whole_task, "output",
                              output ? output : "");
    const char *name;
    json_t *value;
    json_object_foreach (row->input, name, value) {
        bool is_replaced = is_same_name(name, "id") || is_same_name(name, TASK_COLUMN) ||
                           is_same_name(name, "output");
        if (!is_replaced && (!column_is_expectation(name) || judge_has_input(judge, name)))
            json_object_set(cells, name, value);
    }
    return cells;
}

int judge_check_case(const struct pipeline *judge, const struct batch_row *row, struct error *err)
{
    g_autoptr(json_t) cells = judge_row(judge, row, NULL);
    EACH (input, judge->inputs) {
        bool is_given = input->default_value || input->is_optional;
        const char *name;
        json_t *value;
        json_object_foreach (cells, name, value)
            is_given |= is_same_name(name, input->name);
        if (!is_given)
            return error_set(err,
                             "the judge needs the input \"%s\", but gets only task, output and "
                             "the case's columns",
                             input->name);
    }
    return 0;
}

static enum score score_of_word(const char *text)
{
    g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
    if (g_str_has_suffix(word, "."))
        word[strlen(word) - 1] = '\0';
    if (g_strv_contains((const char *[]){"pass", "yes", "true", NULL}, word))
        return SCORE_PASS;
    return g_strv_contains((const char *[]){"fail", "no", "false", NULL}, word) ? SCORE_FAIL
                                                                                : SCORE_NONE;
}

enum score judge_verdict(const struct result *result, const char **why, struct arena *arena)
{
    const char *reply = result->output ? result->output : "";
    g_autoptr(json_t) data = json_read(reply, 0, NULL);
    const json_t *pass = json_object_get(data, json_object_get(data, "pass") ? "pass" : "passed");
    const char *reason = json_string_value(json_object_get(data, "reason"));
    enum score score = score_of_word(reply);
    if (json_is_boolean(pass))
        score = json_is_true(pass) ? SCORE_PASS : SCORE_FAIL;
    if (score == SCORE_FAIL)
        *why =
            arena_printf(arena, "the judge fails it%s%s", reason ? ": " : "", reason ? reason : "");
    if (score == SCORE_NONE)
        *why = arena_printf(arena,
                            "the judge must answer pass, fail, or JSON with \"pass\": true or "
                            "false, but answered: %.*s",
                            (int)text_fit(reply, REPLY_SHOWN_BYTES_MAX), reply);
    return score;
}
