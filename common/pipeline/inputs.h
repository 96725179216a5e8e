/* inputs.h - the values that a run is given by name, and the task that is made from them. */
#ifndef COMMON_PIPELINE_INPUTS_H
#define COMMON_PIPELINE_INPUTS_H
#include "common/base/json.h"
#include "common/protocol/types.h"
#include "common/schema/schema.h"

#define INPUTS_MAX 1000

/* NULL, with an error that lists the inputs, if there is none of that name. */
const struct input *inputs_find(struct input_list declared, const char *name, struct error *err);

/* The value that typed text, or a table's cell, stands for. It stays text if the input's schema
 * takes that, and is otherwise read as JSON, or as true, false, yes or no in any case. NULL unless
 * the value fits the schema. The caller owns it. */
json_t *input_from_text(const struct input *input, const char *text, struct error *err);

/* For many values of one input: its schema, which the caller owns; input_from_text with that
 * schema; and the check of a value that has its type already. */
struct schema *input_compile(const struct input *input, struct error *err);
json_t *input_convert(const struct input *input, const struct schema *schema, const char *text,
                      struct error *err);
int input_validate(const struct input *input, const struct schema *schema, const json_t *value,
                   struct error *err);
/* The value of text that is JSON other than a string, or yes or no; otherwise NULL. */
json_t *input_read_other_than_text(const char *text);
/* Its type is "string", so its text is never read as anything else. */
bool input_wants_text(const struct input *input);

/* An object with a value for each input: the one that is `given`, or else the one that is `kept`
 * from an earlier run, or else its default. Both are JSON objects, or NULL. Fails if a value is
 * missing or does not fit, or if `given` has an unknown name. The caller owns the object. */
json_t *inputs_resolve(struct input_list declared, const char *given, const char *kept,
                       struct error *err);

/* The task of a run that is given none: the `template` if there is one, or else a list of the
 * values. In the arena. NULL if that leaves no text. */
const char *inputs_task(const char *template, json_t *values, struct arena *arena,
                        struct error *err);

/* A delegate and a sub-pipeline have tasks of their own, but their inputs name the run's files. */
struct input_files {
    json_t *values;
    struct attachment_list of_task, of_run;
};

/* The attachments that go with a `prompt`: the task's if it quotes the task, and each whose name is
 * the value of an input that it quotes. A NULL prompt stands for one that quotes all of those. The
 * list is in the arena. */
struct attachment_list inputs_attachments(const char *prompt, const struct input_files *files,
                                          struct arena *arena);

/* Fails if these values are sure to break a template of one of the participants. `task` is NULL in
 * a conversation. */
int inputs_rehearse(const struct pipeline *pipeline, const char *task, json_t *values,
                    struct error *err);

/* The part of pipeline_check for inputs and templates. */
int inputs_check_pipeline(const struct pipeline *pipeline, struct error *err);
#endif
