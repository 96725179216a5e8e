#include "broker/core/handlers/budgets.h"

#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/spend.h"
#include "common/pipeline/pipeline.h"

#define PAGE_BUDGETS_MAX 1024

static int check_terms(const struct budget_terms *terms, struct error *err)
{
    if (terms->warn_nanousd.value > terms->max_nanousd)
        return error_set(err,
                         "the warning level is above the ceiling, so it could never be reached");
    return budget_check_name(terms->name, err);
}

int on_budget_set(struct core *core, struct request *request, struct error *err)
{
    const struct budget_terms *terms = request->msg->budget_set.terms;
    if (refuse(request, REFUSAL_INVALID, check_terms(terms, err)) < 0)
        return -1;
    budgets_set(core, terms, request->peer);
    return 0;
}

int on_budget_reset(struct core *core, struct request *request, struct error *err)
{
    return budgets_reset(core, request->msg->budget_reset.name, &request->cause, err);
}

static bool collect_name(void *context, struct bytes packed)
{
    GPtrArray *names = context;
    g_autoptr(Arena) arena = arena_create();
    struct budget_fact fact;
    struct error unused;
    if (shape_unpack(packed, budget_fact_shape(), &fact, arena, &unused) == 0 &&
        !g_str_has_prefix(fact.name, BATCH_PREFIX))
        g_ptr_array_add(names, g_strdup(fact.name));
    return names->len < PAGE_BUDGETS_MAX;
}

int on_budget_show(struct core *core, struct request *request, struct error *err)
{
    const struct msg_budget_show *show = &request->msg->budget_show;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *after = show->after ? g_strconcat(FACT_BUDGET, show->after, "/", NULL) : NULL;
    budgets_flush(core);
    if (show->name)
        g_ptr_array_add(names, g_strdup(show->name));
    else
        core->effects.read_facts(core->effects.context, &(struct fact_query){FACT_BUDGET, after},
                                 collect_name, names);
    struct budget_row *rows = arena_new(request->arena, struct budget_row, names->len);
    for (guint i = 0; i < names->len; i++)
        if (budgets_describe(core, arena_text(request->arena, names->pdata[i]), &rows[i],
                             &request->cause, err) < 0)
            return -1;
    request->answer = (struct msg){.type = MSG_BUDGETS,
                                   .budgets = {{rows, names->len}, names->len == PAGE_BUDGETS_MAX}};
    return 0;
}

int on_spend_show(struct core *core, struct request *request, UNUSED struct error *err)
{
    request->answer = (struct msg){
        .type = MSG_SPEND, .spend = spend_read(core, &request->msg->spend_show, request->arena)};
    return 0;
}
