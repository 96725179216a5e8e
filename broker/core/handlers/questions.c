#include "broker/core/handlers/questions.h"

#include "broker/core/flow/approval_requests.h"
#include "common/base/text.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/prompts.h"
#include "common/schema/from_text.h"

void questions_ask(struct core *core, const struct lease *lease, int64_t report, size_t index)
{
    const struct action *action = &lease->turn->progress.decision->actions.items[index];
    g_autoptr(json_t) arguments = json_read(action->arguments, 0, NULL);
    const json_t *offered = json_object_get(arguments, "choices");
    const char *choices[QUESTION_CHOICES_MAX];
    struct record_approval_requested request = {
        .kind = APPROVAL_QUESTION,
        .call_id = action->id,
        .text = json_string_value(json_object_get(arguments, "question")),
        .first = (int64_t)index,
        .count = 1,
        .choices.items = choices};
    for (size_t i = 0; i < MIN(json_array_size(offered), QUESTION_CHOICES_MAX); i++) {
        const char *choice = json_string_value(json_array_get(offered, i));
        if (!text_is_blank(choice))
            choices[request.choices.count++] = choice;
    }
    if (!text_is_blank(request.text))
        approvals_request(core, lease, report, request);
}

struct action_result questions_result(const struct approval *question, struct arena *arena)
{
    if (!question)
        return (struct action_result){OUTCOME_FAILED, prompt_for_denial(DENIAL_NO_QUESTION)};
    const struct record_approval_answered *answer = question->answer;
    if (!answer)
        return (struct action_result){OUTCOME_DENIED, prompt_for_denial(DENIAL_WITHDRAWN)};
    return answer->verdict == VERDICT_ANSWER
               ? (struct action_result){OUTCOME_OK, answer->text}
               : (struct action_result){OUTCOME_FAILED,
                                        prompt_for_declined_question(answer->text, arena)};
}

void questions_ask_for_server(struct core *core, const struct lease *lease, int64_t report,
                              const struct server_question *question)
{
    const struct action *action = turn_next_action(lease->turn);
    if (action && turn_next_state(lease->turn)->intent > lease->epoch)
        approvals_request(core, lease, report,
                          (struct record_approval_requested){.kind = APPROVAL_QUESTION,
                                                             .call_id = action->id,
                                                             .tool = action->tool,
                                                             .text = question->text,
                                                             .choices = question->choices,
                                                             .elicitation = question->elicitation});
}

struct msg_proceed questions_answer_for_server(const struct turn *turn)
{
    const struct approval *question = turn->server_question;
    if (!question || !question->answer)
        return (struct msg_proceed){.pending = question && !question->voided};
    return (struct msg_proceed){.verdict = question->answer->verdict,
                                .arguments = question->answer->arguments};
}

/* The value of a form's only field, as a person would type it. Caller owns it. */
static json_t *plain_value(const json_t *field, const char *text)
{
    const char *type = json_string_value(json_object_get(field, "type"));
    bool is_yes = g_ascii_strcasecmp(text, "yes") == 0;
    if (g_strcmp0(type, "boolean") == 0 && (is_yes || g_ascii_strcasecmp(text, "no") == 0))
        return json_boolean(is_yes);
    json_t *value = g_strcmp0(type, "string") == 0 ? NULL : json_read(text, JSON_DECODE_ANY, NULL);
    return value ? value : json_string(text);
}

/* The form's values as a JSON object, or NULL. */
static const char *fill_form(const char *form, const char *text, struct arena *arena,
                             struct error *err)
{
    g_autoptr(json_t) described = json_read(form, 0, NULL);
    json_t *fields = json_object_get(described, "properties");
    void *only = json_object_size(fields) == 1 ? json_object_iter(fields) : NULL;
    g_autoptr(json_t) values = json_read(text, JSON_REJECT_DUPLICATES, NULL);
    if (only && !json_object_get(values, json_object_iter_key(only))) {
        json_decref(values);
        values = json_pack("{so}", json_object_iter_key(only),
                           plain_value(json_object_iter_value(only), text));
    }
    if (!json_is_object(values)) {
        error_set(err, "the form has several fields, so the answer must be a JSON object");
        return NULL;
    }
    /* A form whose schema troupe cannot read is left for its server to judge. */
    g_autoptr(Schema) schema = compile_schema_text(form, err);
    if (schema && schema_validate(schema, values, err) < 0) {
        error_set(err, "the answer does not fit the form: %s", err->text);
        return NULL;
    }
    return arena_adopt(arena, json_write(values, JSON_COMPACT));
}

int questions_check_answer(const struct record_approval_requested *request,
                           struct record_approval_answered *answer, struct arena *arena,
                           struct error *err)
{
    const struct elicitation *elicitation = request->elicitation;
    bool is_question = request->kind == APPROVAL_QUESTION;
    bool wants_text = is_question && (!elicitation || elicitation->form);
    if (answer->verdict == VERDICT_REJECT)
        return 0;
    if (wants_text && answer->verdict != VERDICT_ANSWER)
        return error_set(err, "request %s is a question: answer it, or reject it", request->id);
    if (!wants_text &&
        (answer->verdict == VERDICT_ANSWER || (is_question && answer->verdict == VERDICT_REVISE)))
        return error_set(err, "request %s asks for approval: approve it, or reject it",
                         request->id);
    if (wants_text && !answer->text)
        return error_set(err, "the answer is empty; to give none, reject the question");
    if (!wants_text || !elicitation)
        return 0;
    answer->arguments = fill_form(elicitation->form, answer->text, arena, err);
    return answer->arguments ? 0 : -1;
}
