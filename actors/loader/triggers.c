#include "actors/loader/triggers.h"

static int read_secret_variable(struct loader *loader, const struct node *node, void *slot)
{
    return read_text(loader, node, slot) < 0 ? -1 : check_variable(loader, node, node->key);
}

static int read_webhook(struct loader *loader, const struct node *node, void *slot)
{
    static const struct map_key webhook_keys[] = {
        {"secret_env", read_secret_variable, offsetof(struct webhook, secret_env),
         .is_required = true},
        {0},
    };
    struct webhook *webhook = loader_new(loader, struct webhook, 1);
    *(const struct webhook **)slot = webhook;
    return map_keys_read(loader, node, webhook_keys, "the webhook", webhook);
}

int read_triggers(struct loader *loader, const struct node *node, void *slot)
{
    static const struct map_key triggers_keys[] = {
        {"webhook", read_webhook, offsetof(struct triggers, webhook), .reads_null = true},
        {0},
    };
    struct triggers *triggers = loader_new(loader, struct triggers, 1);
    *(const struct triggers **)slot = triggers;
    return map_keys_read(loader, node, triggers_keys, "triggers", triggers);
}
