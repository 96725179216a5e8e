/* apply_children.c - how delegates and sub-pipelines begin. */
#include "broker/core/state/change.h"
#include "common/pipeline/inputs.h"

bool apply_delegated(const struct change *change)
{
    const struct record_delegated *delegated = &change->record->delegated;
    struct activation *child = change->activation;
    struct turn *turn = child->parent ? activation_open_turn(child->parent) : NULL;
    const struct decision *decision = turn ? turn->progress.decision : NULL;
    if (!decision || !delegated->action || (size_t)delegated->action > decision->actions.count)
        return false;
    turn->progress.actions[delegated->action - 1].child = child;
    turn->delegations++;
    struct message *task =
        change_add_message(change, NULL, arena_text(change->run->arena, delegated->text));
    task->inputs = turn->input->root->inputs;
    task->arguments = arena_text(change->run->arena, delegated->arguments);
    child->messages.input = child->messages.prompt = task;
    return true;
}

bool apply_pipeline_started(const struct change *change)
{
    struct run *run = change->run;
    struct activation *activation = change->activation;
    const struct record_pipeline_started *started = &change->record->pipeline_started;
    const struct message *input = g_hash_table_lookup(run->conversation.messages, &started->after);
    if (!input || activation_open_turn(activation) || !activation->agent->pipeline)
        return false;
    activation->messages.input = activation->messages.prompt = input;
    activation->messages.head = activation->messages.task = input;
    activation_begin_items(activation);
    /* It has no actor. Its lease exists only so that its later records can name the turn. */
    struct turn *turn = change_begin_turn(change, (struct record_leased){""});
    lease_set_ended(turn->lease);
    turn->input = input;
    turn->first = turn;
    g_ptr_array_add(run->conversation.turns, turn);
    struct message *task = change_add_message(change, NULL, arena_text(run->arena, started->text));
    task->inputs = arena_text(run->arena, started->inputs);
    g_autoptr(json_t) values = task->inputs ? json_read(task->inputs, 0, NULL) : NULL;
    struct input_files files = {values, input->root->attachments,
                                run->conversation.task->attachments};
    task->attachments = inputs_attachments(NULL, &files, run->arena);
    return true;
}
