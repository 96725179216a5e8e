#include "broker/core/ledger/budgets.h"

#include "broker/core/ledger/ledger_state.h"
#include "broker/core/state/transcript.h"
#include "common/base/each.h"
#include "common/base/money.h"
#include "common/pipeline/default_budget.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/pricing.h"

#define DAY_MS ((int64_t)86400000)

struct budget {
    char name[NAME_BYTES_MAX + 1];
    struct peer owner;
    struct budget_fact fact;
    int64_t held_nanousd;
    bool changed;
};

static int64_t spent_of(const struct budget_fact *fact)
{
    return money_add(fact->cost_nanousd, fact->unconfirmed_nanousd);
}

/* In UTC, so that every host and every restart agrees. */
static int64_t period_start_ms(enum period per, int64_t wall_ms)
{
    int64_t day = wall_ms / DAY_MS;
    if (per == PERIOD_MONTH) {
        GDate date = {0};
        g_date_set_dmy(&date, 1, G_DATE_JANUARY, 1970);
        g_date_add_days(&date, (guint)day);
        day -= g_date_get_day(&date) - 1;
    }
    return day * DAY_MS;
}

static void start_count(struct core *core, struct budget *budget, int64_t since_ms)
{
    struct budget_fact *fact = &budget->fact;
    fact->since = since_ms;
    fact->since_seq = core->seq;
    fact->cost_nanousd = fact->unconfirmed_nanousd = 0;
    fact->warned = fact->exceeded = false;
    budget->changed = true;
}

static struct budget *keep(struct core *core, const char *name, struct budget_fact fact)
{
    struct budget *budget = g_new(struct budget, 1);
    *budget = (struct budget){.fact = fact};
    g_strlcpy(budget->name, name, sizeof budget->name);
    budget->fact.name = budget->name;
    if (fact.owner) {
        budget->owner = peer_of(fact.owner);
        budget->fact.owner = budget->owner.text;
    }
    g_hash_table_insert(core->ledger->budgets, budget->name, budget);
    return budget;
}

/* NULL if no budget has that name. Starts a new period if one is due; a clock that goes back starts
 * none. */
static struct budget *find(struct core *core, const char *name)
{
    struct budget *budget = name ? g_hash_table_lookup(core->ledger->budgets, name) : NULL;
    if (name && !budget) {
        g_autoptr(Arena) arena = arena_create();
        struct budget_fact fact;
        if (core_get_fact(core, FACT_BUDGET, name, budget_fact_shape(), &fact, arena))
            budget = keep(core, name, fact);
    }
    int64_t start_ms =
        budget && budget->fact.per ? period_start_ms(budget->fact.per, core->now.wall_ms) : 0;
    if (budget && start_ms > budget->fact.since)
        start_count(core, budget, start_ms);
    return budget;
}

static struct budget *require(struct core *core, const char *name, struct cause *cause,
                              struct error *err)
{
    if (budget_check_name(name, err) < 0)
        return NULL;
    struct budget *budget = find(core, name);
    if (!budget) {
        error_set(err, "there is no budget called %s", name);
        *cause = (struct cause){CAUSE_UNKNOWN_BUDGET, name};
    }
    return budget;
}

static int64_t own_spending(const struct run *run)
{
    return money_add(run->account.tally.cost_nanousd, run->account.tally.unconfirmed_nanousd);
}

struct budget_views budgets_of(struct core *core, const struct run *run)
{
    struct budget_views views = {0};
    struct maybe_int own = run_ceiling(run);
    if (own.known)
        views.items[views.count++] = (struct budget_view){
            NULL, run, own.value, own.value - own_spending(run), run->account.held_nanousd};
    struct shared_budgets shared = run_shared_budgets(run);
    for (size_t i = 0; i < SHARED_BUDGETS_MAX; i++) {
        if (!shared.names[i])
            continue;
        /* A budget that cannot be read counts as spent. */
        struct budget *budget = find(core, shared.names[i]);
        budget = budget ? budget : keep(core, shared.names[i], (struct budget_fact){0});
        int64_t max = budget->fact.max_nanousd;
        views.items[views.count++] = (struct budget_view){
            budget, budget, max, max - spent_of(&budget->fact), budget->held_nanousd};
    }
    return views;
}

const struct budget_view *budget_views_too_small(const struct budget_views *views,
                                                 int64_t needed_nanousd)
{
    for (size_t i = 0; i < views->count; i++)
        if (views->items[i].left_nanousd < MAX(needed_nanousd, 1))
            return &views->items[i];
    return NULL;
}

static const char *title_of(const struct budget *shared, struct arena *arena)
{
    static const char *const periods[] = {
        [PERIOD_NONE] = "", [PERIOD_DAY] = "daily ", [PERIOD_MONTH] = "monthly "};
    if (!shared)
        return "the run's budget";
    if (g_str_has_prefix(shared->name, BATCH_PREFIX))
        return "the batch's budget";
    return arena_printf(arena, "the %sbudget %s", periods[shared->fact.per], shared->name);
}

static const char *how_to_hold_less(const struct activation *activation,
                                    const struct refused_call *call, int64_t left_nanousd,
                                    struct arena *arena)
{
    struct model input_only = *call->model;
    input_only.uncapped_reasoning = false;
    input_only.max_reasoning_tokens = 0;
    int64_t input_nanousd = pricing_worst_case(&input_only, call->input_tokens, 0).value;
    if (input_nanousd < left_nanousd)
        return pricing_how_to_hold_less(call->model, arena);
    return arena_printf(arena, "its input alone needs %s%s", money_format(input_nanousd).text,
                        transcript_has_unread_pdf(activation->turn)
                            ? ", since a PDF may fill the model's context window, though only what "
                              "it uses is charged; give its text instead"
                            : "; send less");
}

struct cause budgets_refuse(struct core *core, const struct activation *activation,
                            const struct budget_view *view, const struct refused_call *call,
                            struct error *why)
{
    g_autoptr(Arena) arena = arena_create();
    struct run *run = activation->run;
    const char *title = title_of(view->shared, arena);
    struct cause cause = {CAUSE_RUN_BUDGET};
    if (view->shared)
        cause = (struct cause){CAUSE_SHARED_BUDGET, view->shared->name,
                               .periodic = view->shared->fact.per};
    if (!view->max_nanousd)
        error_set(why, "budget exceeded: %s is %s, which allows no work", title,
                  money_format(0).text);
    else if (view->left_nanousd > 0 && call && call->model)
        error_set(why,
                  "budget exceeded: the next call needs %s in its worst case, and %s has %s left "
                  "of %s; %s, or raise the budget",
                  money_format(call->hold_nanousd).text, title,
                  money_format(view->left_nanousd).text, money_format(view->max_nanousd).text,
                  how_to_hold_less(activation, call, view->left_nanousd, arena));
    else
        error_set(why, "budget exceeded: %s has %s left of %s", title,
                  money_format(MAX(view->left_nanousd, 0)).text,
                  money_format(view->max_nanousd).text);
    if (view->shared ? view->shared->fact.exceeded : run->account.exceeded)
        return cause;
    if (view->shared)
        view->shared->fact.exceeded = view->shared->changed = true;
    core_emit(core, run,
              (struct record){.type = RECORD_BUDGET_EXCEEDED,
                              .agent = activation->agent->name,
                              .budget_exceeded = {view->shared ? view->shared->name : NULL,
                                                  known_int(view->max_nanousd),
                                                  view->max_nanousd - view->left_nanousd, why->text,
                                                  &cause}});
    return cause;
}

int budgets_check(struct core *core, const struct pipeline *pipeline,
                  const struct ceilings *ceilings, struct cause *cause, struct error *err)
{
    const char *shared = pipeline->budget ? pipeline->budget->shared : NULL;
    if (pipeline_is_on_default_budget(pipeline) && !find(core, shared)) {
        struct budget_terms terms = default_budget_terms(pipeline);
        budgets_set(core, &terms, NULL);
    }
    if (shared && !require(core, shared, cause, err))
        return -1;
    if (!pipeline_has_chosen_budget(pipeline) && !ceilings->batch && !ceilings->max_nanousd.known)
        return 0;
    if (ceilings->batch && !require(core, ceilings->batch, cause, err))
        return -1;
    return pipeline_check_prices(pipeline, err);
}

const char *budgets_first_set(struct core *core, struct texts names)
{
    struct error unused;
    EACH (name, names)
        if (require(core, *name, &(struct cause){0}, &unused))
            return *name;
    return NULL;
}

void budgets_join_batch(struct core *core, struct run *run, const char *name)
{
    if (name && g_strcmp0(name, run->account.ceilings.batch) != 0)
        core_emit(core, run,
                  (struct record){.type = RECORD_BUDGET_JOINED, .budget_joined = {name}});
}

static bool is_of_unnamed_batch(const char *name)
{
    return name && g_str_has_prefix(name, UNNAMED_BATCH_PREFIX);
}

void budgets_note_user(struct core *core, const struct run *run)
{
    if (!is_of_unnamed_batch(run->account.ceilings.batch))
        return;
    g_autofree char *kind = g_strconcat(FACT_BUDGET_USER, run->account.ceilings.batch, "/", NULL);
    core_put_fact(core, kind, run->id, run, shape_of_nothing(), run);
}

void budgets_hold(struct core *core, const struct call *call)
{
    for (size_t i = 0; i < SHARED_BUDGETS_MAX; i++) {
        struct budget *budget = find(core, call->budgets.names[i]);
        if (budget)
            budget->held_nanousd += call->reserved_nanousd.value;
    }
}

static void warn(struct core *core, struct run *run, const struct budget *shared,
                 struct maybe_int max_nanousd, int64_t spent_nanousd)
{
    g_autoptr(Arena) arena = arena_create();
    const char *text =
        arena_printf(arena, "%s has spent %s%s%s", title_of(shared, arena),
                     money_format(spent_nanousd).text, max_nanousd.known ? " of " : "",
                     max_nanousd.known ? money_format(max_nanousd.value).text : "");
    core_emit(core, run,
              (struct record){.type = RECORD_BUDGET_WARNING,
                              .budget_warning = {shared ? shared->name : NULL, max_nanousd,
                                                 MIN(spent_nanousd, SHAPE_INT_MAX), text}});
}

static void charge_shared(struct core *core, struct budget *budget, const struct call *call,
                          const struct record_model_call *outcome)
{
    struct budget_fact *fact = &budget->fact;
    /* Late usage corrects the period that had the unconfirmed charge. If that is over, nothing is
     * left to correct. */
    if (call->presumed_seq && call->presumed_seq <= fact->since_seq)
        return;
    if (!call->presumed_seq)
        budget->held_nanousd -= call->reserved_nanousd.value;
    fact->cost_nanousd = MIN(fact->cost_nanousd + outcome->cost_nanousd.value, SHAPE_INT_MAX);
    fact->unconfirmed_nanousd += outcome->unconfirmed_nanousd - call->presumed.unconfirmed_nanousd;
    budget->changed = true;
    if (fact->warn_nanousd.known && !fact->warned && spent_of(fact) >= fact->warn_nanousd.value) {
        fact->warned = true;
        warn(core, call->lease->turn->activation->run, budget, known_int(fact->max_nanousd),
             spent_of(fact));
    }
}

void budgets_roll_periods(struct core *core, const struct call *call)
{
    for (size_t i = 0; i < SHARED_BUDGETS_MAX; i++)
        find(core, call->budgets.names[i]);
}

void budgets_charge(struct core *core, const struct call *call,
                    const struct record_model_call *outcome)
{
    struct run *run = call->lease->turn->activation->run;
    for (size_t i = 0; i < SHARED_BUDGETS_MAX; i++) {
        struct budget *budget = find(core, call->budgets.names[i]);
        if (budget)
            charge_shared(core, budget, call, outcome);
    }
    const struct pipeline_budget *own = run->pipeline->budget;
    if (own && own->warn_nanousd.known && !run->account.warned &&
        own_spending(run) >= own->warn_nanousd.value)
        warn(core, run, NULL, run_ceiling(run), own_spending(run));
}

/* A warning level that is left above a lowered ceiling applies again once the ceiling is raised. */
void budgets_set(struct core *core, const struct budget_terms *terms, const char *peer)
{
    struct budget *budget = find(core, terms->name);
    if (!budget) {
        const char *owner = is_of_unnamed_batch(terms->name) ? peer : NULL;
        budget = keep(core, terms->name, (struct budget_fact){.owner = owner});
        start_count(core, budget, core->now.wall_ms);
    }
    struct budget_fact *fact = &budget->fact;
    fact->exceeded &= terms->max_nanousd == fact->max_nanousd;
    fact->max_nanousd = terms->max_nanousd;
    if (terms->remove_warning) {
        fact->warned = false;
        fact->warn_nanousd = (struct maybe_int){0};
    }
    if (terms->remove_period)
        fact->per = PERIOD_NONE;
    if (terms->warn_nanousd.known) {
        fact->warned &= terms->warn_nanousd.value == fact->warn_nanousd.value;
        fact->warn_nanousd = terms->warn_nanousd;
    }
    if (terms->per && terms->per != fact->per) {
        fact->per = terms->per;
        fact->since = MAX(fact->since, period_start_ms(fact->per, core->now.wall_ms));
    }
    budget->changed = true;
    ledger_reconsider(core);
}

int budgets_reset(struct core *core, const char *name, struct cause *cause, struct error *err)
{
    struct budget *budget = require(core, name, cause, err);
    if (!budget)
        return -1;
    start_count(core, budget, MAX(core->now.wall_ms, budget->fact.since));
    ledger_reconsider(core);
    return 0;
}

static struct budget_row describe(const struct budget *budget)
{
    const struct budget_fact *fact = &budget->fact;
    int64_t left_nanousd = fact->max_nanousd - spent_of(fact) - budget->held_nanousd;
    return (struct budget_row){
        .name = budget->name,
        .max_usd = known_real(money_to_usd(fact->max_nanousd)),
        .warn_usd = {fact->warn_nanousd.known, money_to_usd(fact->warn_nanousd.value)},
        .per = fact->per,
        .spent_usd = known_real(money_to_usd(fact->cost_nanousd)),
        .unconfirmed_usd = known_real(money_to_usd(fact->unconfirmed_nanousd)),
        .held_usd = known_real(money_to_usd(budget->held_nanousd)),
        .left_usd = known_real(money_to_usd(MAX(left_nanousd, 0))),
        .since = fact->since};
}

int budgets_describe(struct core *core, const char *name, struct budget_row *row,
                     struct cause *cause, struct error *err)
{
    const struct budget *budget = require(core, name, cause, err);
    if (budget)
        *row = describe(budget);
    return budget ? 0 : -1;
}

void budgets_flush(struct core *core)
{
    EACH_VALUE (struct budget, budget, core->ledger->budgets) {
        if (budget->changed)
            core_put_fact(core, FACT_BUDGET, budget->name, NULL, budget_fact_shape(),
                          &budget->fact);
        budget->changed = false;
    }
}

static gboolean is_unused(UNUSED void *name, void *value, UNUSED void *context)
{
    const struct budget *budget = value;
    return !budget->held_nanousd && !budget->changed;
}

void budgets_forget_unused(struct core *core)
{
    g_hash_table_foreach_remove(core->ledger->budgets, is_unused, NULL);
}
