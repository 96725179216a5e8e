#include "actors/kinds/agent/agent.h"

#include "actors/kinds/agent/agent_media.h"
#include "actors/kinds/agent/briefing.h"
#include "actors/kinds/agent/broker_tools.h"
#include "actors/kinds/agent/context.h"
#include "actors/kinds/agent/guard/signature.h"
#include "actors/kinds/agent/interpret.h"
#include "actors/kinds/agent/loop.h"
#include "actors/kinds/agent/recorded.h"
#include "actors/kinds/agent/request_sources.h"
#include "actors/tools/concurrent.h"
#include "actors/tools/toolbox.h"
#include "common/base/each.h"
#include "common/protocol/shape_json.h"
#include "common/schema/schema.h"

struct model_agent {
    struct lease *lease;
    struct toolbox *toolbox;
    struct interpreter interpreter;
    struct context context;
};

static struct decision interpret(const struct model_agent *self, const struct reply *reply,
                                 int64_t step)
{
    struct arena *arena = self->lease->arena;
    struct interpreter interpreter = self->interpreter;
    interpreter.max_tokens = self->lease->model.max_tokens;
    struct decision decision = interpret_reply(&interpreter, reply, step, arena);
    for (size_t i = 0; i < decision.actions.count; i++)
        toolbox_validate_action(self->toolbox, (struct action *)&decision.actions.items[i], arena);
    return decision;
}

static struct decide_result decide(void *context, int64_t step)
{
    struct model_agent *self = context;
    struct attempt attempt = context_call_model(&self->context, step);
    if (attempt.reply)
        return (struct decide_result){DECIDE_OK, attempt.reply, attempt.usage,
                                      interpret(self, attempt.reply, step)};
    return (struct decide_result){attempt.outcome == ATTEMPT_ABANDONED ? DECIDE_HALTED
                                                                       : DECIDE_FAILED,
                                  .error = attempt.error, .cause = attempt.cause};
}

static struct action_result result_of(struct lease *lease, struct tool_result result)
{
    static const enum outcome outcomes[] = {[TOOL_SUCCEEDED] = OUTCOME_OK,
                                            [TOOL_FAILED] = OUTCOME_FAILED,
                                            [TOOL_ABANDONED] = OUTCOME_UNKNOWN,
                                            [TOOL_UNKNOWN] = OUTCOME_UNKNOWN};
    return agent_media_attach(lease, (struct action_result){outcomes[result.end], result.text},
                              result.files);
}

static enum verdict ask_person(void *lease, const struct server_question *question,
                               const char **values)
{
    struct msg_proceed answer;
    if (!lease_ask(lease, question, &answer))
        return VERDICT_NONE;
    *values = answer.arguments;
    return answer.verdict;
}

static struct action_result execute(void *context, const struct action *action)
{
    struct model_agent *self = context;
    if (self->lease->recorded)
        return recorded_result(self->lease, action);
    broker_tool_runner *broker_tool = broker_tool_for(action);
    if (broker_tool) {
        struct error err;
        g_autoptr(json_t) arguments = toolbox_check(self->toolbox, action, &err);
        return arguments ? broker_tool(self->lease, arguments)
                         : (struct action_result){OUTCOME_FAILED,
                                                  arena_text(self->lease->arena, err.text)};
    }
    struct tool_context tool_context = lease_tool_context(self->lease);
    struct asker asker = {ask_person, self->lease};
    tool_context.asker = &asker;
    return result_of(self->lease,
                     toolbox_run(self->toolbox, &tool_context, action, self->lease->arena));
}

static void execute_together(void *context, struct action_list actions,
                             void (*on_results)(void *context, struct numbered_result_list results),
                             void *results_context)
{
    struct model_agent *self = context;
    if (self->lease->recorded) {
        on_results(results_context, recorded_results(self->lease, actions));
        return;
    }
    struct tool_context tool_context = lease_tool_context(self->lease);
    struct concurrent_calls *calls = concurrent_start(self->toolbox, &tool_context, actions);
    for (struct ended_calls ended; (ended = concurrent_wait(calls)).count;) {
        g_autoptr(Arena) arena = arena_create();
        struct numbered_result *results = arena_new(arena, struct numbered_result, ended.count);
        for (size_t i = 0; i < ended.count; i++) {
            struct action_result result = result_of(self->lease, ended.items[i].result);
            result.duration_ms = ended.items[i].duration_ms;
            results[i] = (struct numbered_result){(int64_t)ended.items[i].index + 1,
                                                  COPY(arena, action_result, &result)};
        }
        on_results(results_context, (struct numbered_result_list){results, ended.count});
    }
    concurrent_destroy(calls);
}

static char *signature(UNUSED void *context, const struct action *action)
{
    return action_signature(action->tool, action->arguments);
}

static char *category(UNUSED void *context, const struct action *action)
{
    return action_category(action->tool, action->arguments);
}

/* The agent with its preset's briefing, which the turn's first actor reads and reports. */
static const struct agent *briefed_agent(struct lease *lease, struct error *err)
{
    if (!lease->agent->preset)
        return lease->agent;
    const char *briefing = lease->assignment->briefing;
    if (!briefing && lease->recorded) {
        briefing = lease->pending_report.briefing =
            lease->recorded->briefing ? lease->recorded->briefing : "";
    } else if (!briefing) {
        struct tool_context tool_context = lease_tool_context(lease);
        briefing = briefing_create(lease->agent, &tool_context, lease->assignment->earlier_briefing,
                                   lease->arena, err);
        lease->pending_report.briefing = briefing;
    }
    return briefing ? briefing_apply(lease->agent, briefing, lease->arena) : NULL;
}

static const struct turn_end *run_step_loop(struct lease *lease, struct http *http,
                                            struct toolbox *toolbox)
{
    struct error err;
    const struct agent *agent = briefed_agent(lease, &err);
    if (!agent || request_sources_store_servers(lease, toolbox_listing(toolbox), &err) < 0)
        return lease->mailbox->halted ? NULL
                                      : lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
    g_autoptr(Schema) output_schema = NULL;
    if (agent->output_schema && !(output_schema = compile_schema_text(agent->output_schema, &err)))
        return lease_failure(lease, FINISH_ERROR, "", "output_schema: %s", err.text);
    const struct reasoner *reasoner = reasoner_of(agent);
    struct call_cache cache = {0};
    struct tool_offer_list tools = toolbox_offered(toolbox).tools;
    struct model_agent self = {
        lease, toolbox, .interpreter = {reasoner, tools, output_schema},
        .context = {lease, http, reasoner,
                    reasoning_base_prompt(agent, toolbox_offered(toolbox), lease->arena),
                    toolbox_has_servers(toolbox), &cache}};
    const struct turn_end *end = loop_run(
        lease, &(struct agent_ops){&self, decide, execute, execute_together, signature, category});
    call_cache_clear(&cache);
    return end;
}

void kept_toolbox_clear(struct kept_toolbox *kept)
{
    toolbox_close(kept->toolbox);
    if (kept->reusable_for)
        g_string_free(kept->reusable_for, TRUE);
    *kept = (struct kept_toolbox){0};
}

/* A warm actor's next turn can come from another pipeline, with other files to protect and other
 * keys to redact. The instructions and the prompt differ by run, and no tool reads them. */
static GString *toolbox_terms(const struct lease *lease)
{
    const struct msg_assign *assignment = lease->assignment;
    struct agent agent = *lease->agent;
    agent.instructions = agent.prompt = NULL;
    GString *packed = g_string_new(assignment->workspace);
    const struct texts lists[] = {assignment->protected, assignment->secret_env};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_string_append_printf(g_string_append_c(packed, '\0'), "%zu", lists[i].count);
        EACH (text, lists[i])
            g_string_append(g_string_append_c(packed, '\0'), *text);
    }
    shape_pack(packed, &(struct part){agent_shape(), &agent}, 1);
    return packed;
}

/* NULL if there is none that this lease may use. */
static struct toolbox *take_kept(struct kept_toolbox *kept, const struct lease *lease)
{
    g_autoptr(GString) terms = kept->reusable_for ? toolbox_terms(lease) : NULL;
    bool fits = !terms || g_string_equal(terms, kept->reusable_for);
    struct toolbox *toolbox = fits ? g_steal_pointer(&kept->toolbox) : NULL;
    kept_toolbox_clear(kept);
    return toolbox;
}

const struct turn_end *agent_take_turn(struct lease *lease, struct http *http,
                                       struct kept_toolbox *kept)
{
    struct error err;
    struct tool_context tool_context = lease_tool_context(lease);
    struct toolbox *toolbox = take_kept(kept, lease);
    if (!toolbox)
        toolbox = toolbox_open(lease->agent, &tool_context, lease->assignment->secret_env, &err);
    if (!toolbox)
        return lease->mailbox->halted ? NULL
                                      : lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
    toolbox_begin_turn(toolbox, lease->mailbox->run.text, lease->assignment->turn);
    const struct turn_end *end = run_step_loop(lease, http, toolbox);
    if (end)
        toolbox_end_turn(toolbox);
    bool has_state = toolbox_has_state(toolbox);
    if (has_state && (!end || lease->assignment->lasting))
        kept->toolbox = g_steal_pointer(&toolbox);
    else if (has_state && end->finish == FINISH_DONE && toolbox_allows_reuse(toolbox))
        *kept = (struct kept_toolbox){g_steal_pointer(&toolbox), toolbox_terms(lease)};
    /* An MCP server can be slow to exit, so the last model call is recorded first. */
    else if (has_state)
        lease_flush(lease);
    toolbox_close(toolbox);
    return end;
}
