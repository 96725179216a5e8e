/* troupe.h - pipelines, conversations and agents of your own, from C or C++.
 *
 * Ownership. Arguments are borrowed for the call. A handle that a function returns is yours, and
 * goes to its _destroy, which accepts NULL. A const pointer that a function returns lasts as long
 * as the handle that it came from. Text is UTF-8. Running out of memory aborts.
 *
 * Failure. A function that takes a troupe_error returns NULL or -1, and fills it in if it is given.
 *
 * Threads. A handle is for one thread at a time, unless a function says otherwise. */
#ifndef TROUPE_H
#define TROUPE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *troupe_version(void);

enum troupe_code {
    TROUPE_ERROR_FAILED = 1,
    TROUPE_ERROR_INVALID, /* the pipeline, or an argument */
    TROUPE_ERROR_BUDGET_EXCEEDED,
    TROUPE_ERROR_TURN_IN_FLIGHT,
    TROUPE_ERROR_CLOSED, /* the run or the conversation has ended */
    TROUPE_ERROR_HALTED, /* your agent must let go of its turn */
};

struct troupe_error {
    enum troupe_code code;
    char message[2048]; /* one line, for a person */
};

/* For a max_usd that sets no ceiling. Zero is a ceiling, and allows no work. */
#define TROUPE_NO_MAX_USD 1e300

/* Pipelines */

struct troupe_pipeline;
struct troupe_builder;

struct troupe_pipeline *troupe_pipeline_load(const char *path, struct troupe_error *err);
/* A copy whose runs, forks and conversations are given these inputs: a JSON object, by name. The
 * values are checked when one starts. Destroy it like any other. */
struct troupe_pipeline *troupe_pipeline_with_inputs(const struct troupe_pipeline *pipeline,
                                                    const char *inputs_json,
                                                    struct troupe_error *err);
void troupe_pipeline_destroy(struct troupe_pipeline *pipeline);

/* A builder writes what a pipeline file would hold. Every mistake is reported by _build. */
struct troupe_builder *troupe_builder_create(const char *name);
void troupe_builder_destroy(struct troupe_builder *builder);
/* Relative paths start from the current directory. The builder can be used again. */
struct troupe_pipeline *troupe_builder_build(const struct troupe_builder *builder,
                                             struct troupe_error *err);

/* "provider/model", for the participants that name none. */
void troupe_builder_model(struct troupe_builder *builder, const char *model);
/* To leave one out, pass TROUPE_NO_MAX_USD, a negative warn_usd, or a NULL name. A negative max_usd
 * is a mistake. */
void troupe_builder_budget(struct troupe_builder *builder, double max_usd, double warn_usd,
                           const char *shared);
/* Any top-level key of the file, such as "providers" or "tools". */
void troupe_builder_set(struct troupe_builder *builder, const char *key, const char *json);

/* Each defines a participant. Instructions may be NULL, and argv ends with NULL. */
void troupe_builder_agent(struct troupe_builder *builder, const char *name,
                          const char *instructions);
void troupe_builder_command(struct troupe_builder *builder, const char *name,
                            const char *const *argv);
void troupe_builder_external(struct troupe_builder *builder, const char *name, const char *service);
void troupe_builder_sub_pipeline(struct troupe_builder *builder, const char *name,
                                 const char *path);
/* Any key of a participant that has been defined, such as "tools", "delegates" or "with". */
void troupe_builder_option(struct troupe_builder *builder, const char *participant, const char *key,
                           const char *json);

/* Adds a step; or one for each name, up to a NULL. With no steps, all run as they were defined. */
void troupe_builder_add(struct troupe_builder *builder, const char *participant);
void troupe_builder_participants(struct troupe_builder *builder, const char *const *participants);

/* Each _begin opens a step, which takes the steps that are added until its _end. */
void troupe_builder_begin_parallel(struct troupe_builder *builder);
/* Directly within a parallel: one branch of several steps. */
void troupe_builder_begin_branch(struct troupe_builder *builder);
/* Until that field of that agent's reply equals the JSON value. */
void troupe_builder_begin_repeat(struct troupe_builder *builder, const char *agent,
                                 const char *field, const char *equals_json, int max,
                                 bool continue_at_max);
/* It takes only cases. The case whose label is NULL is the default. */
void troupe_builder_begin_route(struct troupe_builder *builder, const char *agent,
                                const char *field);
void troupe_builder_begin_case(struct troupe_builder *builder, const char *label);
/* `jobs` items at a time; 0 for the default. */
void troupe_builder_begin_for_each(struct troupe_builder *builder, const char *agent,
                                   const char *field, int jobs);
/* Its steps work in a private copy of the workspace, and their changes become a patch. */
void troupe_builder_begin_isolated(struct troupe_builder *builder, const char *name);
void troupe_builder_end(struct troupe_builder *builder);

/* Each adds a step that applies a patch: that of the isolated step with that name, or of the one
 * that a field of that agent's reply names. */
void troupe_builder_apply(struct troupe_builder *builder, const char *name);
void troupe_builder_apply_chosen(struct troupe_builder *builder, const char *agent,
                                 const char *field);

/* Each adds a participant to its list. Approval for NULL is for every participant. */
void troupe_builder_output_from(struct troupe_builder *builder, const char *participant);
void troupe_builder_intermediate_output_from(struct troupe_builder *builder,
                                             const char *participant);
void troupe_builder_approve(struct troupe_builder *builder, const char *participant);

/* Results: a run at one moment. An amount that is unknown is negative. */

struct troupe_result;

enum troupe_status {
    TROUPE_QUEUED = 1,
    TROUPE_RUNNING,
    TROUPE_WAITING,  /* for a response */
    TROUPE_SLEEPING, /* for a wakeup or a job */
    TROUPE_IDLE,     /* a conversation between prompts */
    TROUPE_PAUSED,
    TROUPE_DONE,
    TROUPE_FAILED,
    TROUPE_CANCELLED,
};

struct troupe_output {
    const char *agent, *text;
    bool is_intermediate;
};

struct troupe_message {
    const char *role;  /* "user", "assistant" or, in a step, "tool" */
    const char *agent; /* the participant who wrote it, or NULL */
    const char *text;
    const char *tool, *arguments; /* for "tool": the action that this is the result of */
    bool is_error;                /* it failed, was denied or was cut off */
    bool is_note;                 /* troupe wrote it: a warning of a loop, for one */
};

/* The outcome of a turn. */
struct troupe_turn {
    const char *agent, *text;
    const char *finish; /* "done", "loop", "budget" and so on; NULL while it goes on */
    int64_t steps, input_tokens, output_tokens;
    double cost_usd;
};

struct troupe_request {
    const char *id, *agent;
    const char *kind;             /* "reply", "tool", "plan" or "question" */
    const char *text;             /* of a reply or a question */
    const char *tool, *arguments; /* of a tool call */
    const char *json;             /* all of it, with a plan's calls or a question's choices */
};

void troupe_result_destroy(struct troupe_result *result);
enum troupe_status troupe_result_status(const struct troupe_result *result);
/* Each is NULL if there is none. The reason is a pause's: "budget", "interrupted" and so on. */
const char *troupe_result_text(const struct troupe_result *result);
const char *troupe_result_error(const struct troupe_result *result);
const char *troupe_result_reason(const struct troupe_result *result);
const char *troupe_result_session_id(const struct troupe_result *result);
const struct troupe_turn *troupe_result_last(const struct troupe_result *result);
/* Of the whole run. */
double troupe_result_cost_usd(const struct troupe_result *result);
/* As `troupe show --json` prints it. */
const char *troupe_result_json(const struct troupe_result *result);
/* Each gives an array, and its length in *count. */
const struct troupe_output *troupe_result_outputs(const struct troupe_result *result,
                                                  size_t *count);
const struct troupe_message *troupe_result_messages(const struct troupe_result *result,
                                                    size_t *count);
const struct troupe_turn *troupe_result_turns(const struct troupe_result *result, size_t *count);
const struct troupe_request *troupe_result_pending(const struct troupe_result *result,
                                                   size_t *count);

/* Runs */

struct troupe_run;

/* Start from TROUPE_OPTIONS_INIT, since a max_usd of zero is a ceiling. NULL stands for that. */
struct troupe_options {
    const char *workspace; /* NULL for the current directory. Only for a new run */
    double max_usd;        /* replaces the ceiling, unless it is TROUPE_NO_MAX_USD */
};
#define TROUPE_OPTIONS_INIT                                                                        \
    {                                                                                              \
        NULL, TROUPE_NO_MAX_USD                                                                    \
    }

/* It lasts for the call of the handler. */
struct troupe_event {
    const char *type;         /* "turn_started" and so on; or "delta", for streamed text */
    const char *agent, *text; /* or NULL */
    const char *json;
    int64_t run_seq; /* 1, 2, 3...; 0 for a delta */
};

/* It is called from within the functions that wait. Of its own run or conversation, it may call
 * only _id, _respond and _interrupt. */
typedef void troupe_event_handler(void *context, const struct troupe_event *event);

enum troupe_verdict { TROUPE_APPROVE = 1, TROUPE_REVISE, TROUPE_REJECT, TROUPE_ANSWER };

struct troupe_response {
    enum troupe_verdict verdict;
    const char *text;      /* feedback, a reason or a question's answer; or NULL */
    const char *arguments; /* JSON to run an approved tool call with instead; or NULL */
};

/* Each returns at once. An id may be any unique prefix. With a NULL task, the run has the
 * pipeline's own, or else a list of its inputs. */
struct troupe_run *troupe_run_start(const struct troupe_pipeline *pipeline, const char *task,
                                    const struct troupe_options *options, struct troupe_error *err);
/* `paths` ends with NULL. They name images, PDFs and text files that go with the task. */
struct troupe_run *troupe_run_start_with_files(const struct troupe_pipeline *pipeline,
                                               const char *task, const char *const *paths,
                                               const struct troupe_options *options,
                                               struct troupe_error *err);
struct troupe_run *troupe_run_open(const char *id, struct troupe_error *err);
/* A new run that keeps all before that participant's first turn. With a NULL pipeline it has the
 * source's. */
struct troupe_run *troupe_run_fork(const struct troupe_run *source, const char *from,
                                   const struct troupe_pipeline *pipeline,
                                   const struct troupe_options *options, struct troupe_error *err);
/* Pauses a run that is at work on this handle's private worker, unless it was detached. */
void troupe_run_destroy(struct troupe_run *run);
int troupe_run_detach(struct troupe_run *run, struct troupe_error *err);

const char *troupe_run_id(const struct troupe_run *run);
/* The handler gets every event from the first, in order; deltas can have gaps. NULL ends that. */
int troupe_run_subscribe(struct troupe_run *run, troupe_event_handler *handler, void *context,
                         struct troupe_error *err);
/* Until it has ended, is paused or waits for a response. A run that has failed has a result too. */
struct troupe_result *troupe_run_wait(struct troupe_run *run, struct troupe_error *err);
struct troupe_result *troupe_run_result(struct troupe_run *run, struct troupe_error *err);
int troupe_run_respond(struct troupe_run *run, const char *request_id,
                       struct troupe_response response, struct troupe_error *err);
/* With `rerun`, what has an unknown outcome runs again. */
int troupe_run_resume(struct troupe_run *run, const struct troupe_options *options, bool rerun,
                      struct troupe_error *err);
int troupe_run_cancel(struct troupe_run *run, struct troupe_error *err);
/* From any thread. */
int troupe_run_interrupt(const struct troupe_run *run, struct troupe_error *err);

/* Conversations */

struct troupe_conversation;

/* With one of the pipeline's participants; NULL will do if it has only one. */
struct troupe_conversation *troupe_conversation_start(const struct troupe_pipeline *pipeline,
                                                      const char *agent,
                                                      const struct troupe_options *options,
                                                      struct troupe_error *err);
struct troupe_conversation *troupe_conversation_open(const char *id, struct troupe_error *err);
/* The conversation stays open, but the jobs on its private worker end. */
void troupe_conversation_destroy(struct troupe_conversation *conversation);
const char *troupe_conversation_id(const struct troupe_conversation *conversation);
/* Reads an image, a PDF or a text file, which goes with the next prompt. */
int troupe_conversation_attach(struct troupe_conversation *conversation, const char *path,
                               struct troupe_error *err);

/* Each sends a prompt, and gives a result that has only the turns since then, and no messages. Each
 * returns early, as TROUPE_WAITING, for a permission or a plan: respond, then call _wait.
 * They fail with BUDGET_EXCEEDED, TURN_IN_FLIGHT or CLOSED, or with FAILED if the prompt's turn
 * did; the history is then as it was. The handler, which may be NULL, gets this turn's events. */
struct troupe_result *troupe_conversation_turn(struct troupe_conversation *conversation,
                                               const char *prompt, troupe_event_handler *handler,
                                               void *context, struct troupe_error *err);
/* Stays while a wakeup is to come. */
struct troupe_result *troupe_conversation_run_loop(struct troupe_conversation *conversation,
                                                   const char *prompt, struct troupe_error *err);
/* Stays while a wakeup or a job is. */
struct troupe_result *troupe_conversation_run_event_loop(struct troupe_conversation *conversation,
                                                         const char *prompt,
                                                         struct troupe_error *err);
/* Goes on with the latest of those three. */
struct troupe_result *troupe_conversation_wait(struct troupe_conversation *conversation,
                                               struct troupe_error *err);

/* Every turn and message, with the last turn, the total cost and the session id. */
struct troupe_result *troupe_conversation_history(struct troupe_conversation *conversation,
                                                  struct troupe_error *err);
/* Its own ceiling, which is negative if it has none. A new one holds from the next prompt. */
int troupe_conversation_budget(struct troupe_conversation *conversation, double *max_usd,
                               struct troupe_error *err);
int troupe_conversation_set_budget(struct troupe_conversation *conversation, double max_usd,
                                   struct troupe_error *err);
/* The handler gets the events from now on. */
int troupe_conversation_subscribe(struct troupe_conversation *conversation,
                                  troupe_event_handler *handler, void *context,
                                  struct troupe_error *err);
int troupe_conversation_respond(struct troupe_conversation *conversation, const char *request_id,
                                struct troupe_response response, struct troupe_error *err);
/* From any thread. */
int troupe_conversation_interrupt(const struct troupe_conversation *conversation,
                                  struct troupe_error *err);
int troupe_conversation_clear(struct troupe_conversation *conversation, struct troupe_error *err);
/* For good. The handle is still to be destroyed. */
int troupe_conversation_close(struct troupe_conversation *conversation, struct troupe_error *err);

/* An agent of your own */

/* One call of `decide` or `execute`. It, and all that it gives, lasts until that returns. Text that
 * it is given is copied. */
struct troupe_step;

struct troupe_action {
    const char *tool;
    const char *arguments; /* a JSON object */
};

/* These are called one at a time, on the thread that serves, and may block. */
struct troupe_agent {
    /* Calls troupe_step_act for each action, troupe_step_complete, or both. It should go by the
     * step alone, since another process may have taken the one before. */
    void (*decide)(void *context, struct troupe_step *step);
    /* Runs one action that has passed its gate, and calls troupe_step_output. */
    void (*execute)(void *context, struct troupe_step *step, const struct troupe_action *action);
    /* Each returns text from malloc, which troupe frees: the same for the same action, and the same
     * for actions that differ only by noise. Without a signature, it is the tool and arguments. */
    char *(*action_signature)(void *context, const struct troupe_action *action);
    char *(*action_category)(void *context, const struct troupe_action *action); /* or NULL */
    void *context;
};

/* From 1 in each turn. */
int64_t troupe_step_number(const struct troupe_step *step);
/* The participant's, from the pipeline; or NULL. */
const char *troupe_step_instructions(const struct troupe_step *step);
/* The text of the message that this turn answers. */
const char *troupe_step_input(const struct troupe_step *step);
/* The conversation, and then each step of this turn with its results. */
const struct troupe_message *troupe_step_messages(const struct troupe_step *step, size_t *count);
/* An image or a PDF. */
struct troupe_file {
    const char *name, *media_type;
    const void *data;
    size_t size;
    size_t message; /* the index of the message that it is attached to */
};
/* Fetches all that are attached to those messages. It fails only with HALTED. */
const struct troupe_file *troupe_step_files(struct troupe_step *step, size_t *count,
                                            struct troupe_error *err);
/* True once the turn is wanted back. Return within 5 s. An action that then gives no output is
 * recorded as cut off. */
bool troupe_step_is_halted(const struct troupe_step *step);
/* Shows text to whoever follows the run, at once. It is not journaled. */
void troupe_step_stream(struct troupe_step *step, const char *text);

/* In decide. NULL arguments stand for {}. */
void troupe_step_act(struct troupe_step *step, const char *tool, const char *arguments_json);
/* In execute: the action's result. */
void troupe_step_output(struct troupe_step *step, const char *text);
/* Ends the turn with this answer: in decide, once the step's actions have run. */
void troupe_step_complete(struct troupe_step *step, const char *answer);
/* In decide it fails the turn; in execute, only the action. */
void troupe_step_fail(struct troupe_step *step, const char *reason);

struct troupe_tool {
    const char *name, *description;
    const char *parameters; /* a JSON Schema */
};

struct troupe_prompt {
    const char *instructions; /* or NULL */
    const char *text;         /* with NULL, the step's messages are sent */
    const char *reply_schema; /* a JSON Schema, or NULL */
    const struct troupe_tool *tools;
    size_t tool_count;
};

struct troupe_reply {
    const char *text;
    const char *stop; /* "end", "tool_calls", "length" or "refusal" */
    const struct troupe_action *calls;
    size_t call_count;
};

/* In decide: calls the participant's model, within the budget. The reply is journaled first, and a
 * step that is taken again gets its earlier replies, in order, with no new call. After
 * TROUPE_ERROR_HALTED, just return. */
const struct troupe_reply *troupe_step_call_model(struct troupe_step *step,
                                                  const struct troupe_prompt *prompt,
                                                  struct troupe_error *err);

struct troupe_service;

/* For the participants that have `external: NAME`. The agent is copied. Tags end with NULL, and may
 * be NULL. */
struct troupe_service *troupe_service_create(const char *name, const struct troupe_agent *agent,
                                             const char *const *tags, struct troupe_error *err);
void troupe_service_destroy(struct troupe_service *service);
/* Takes turns, one at a time, until troupe_service_stop or `troupe stop`. It outlasts brokers, and
 * fails only if one turns it away. Call it once. */
int troupe_service_serve(struct troupe_service *service, struct troupe_error *err);
/* From any thread, or a signal handler. A turn in hand is left for a successor. */
void troupe_service_stop(struct troupe_service *service);

#ifdef __cplusplus
}
#endif
#endif
