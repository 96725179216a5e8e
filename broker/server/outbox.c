#include "broker/server/outbox.h"

#include <string.h>

#include "common/base/limits.h"

/* If one batch grows the buffer beyond this, it is freed afterwards. */
#define BUFFER_BYTES_KEPT MIB

/* One message, as offsets into the buffer. Its head is the peer or the topic, ending in a NUL. */
struct item {
    bool is_event;
    int64_t request; /* the id of the request that it answers, or 0 */
    size_t head, body, end;
};

struct outbox {
    struct listeners *listeners;
    GArray *items;
    GString *buffer;
};

struct outbox *outbox_create(struct listeners *listeners)
{
    struct outbox *outbox = g_new(struct outbox, 1);
    *outbox = (struct outbox){listeners, g_array_new(FALSE, FALSE, sizeof(struct item)),
                              g_string_new(NULL)};
    return outbox;
}

void outbox_destroy(struct outbox *outbox)
{
    if (!outbox)
        return;
    g_array_unref(outbox->items);
    g_string_free(outbox->buffer, TRUE);
    g_free(outbox);
}

static struct item begin_item(struct outbox *outbox, bool is_event, const char *head)
{
    struct item item = {.is_event = is_event, .head = outbox->buffer->len};
    g_string_append_len(outbox->buffer, head, (gssize)strlen(head) + 1);
    item.body = outbox->buffer->len;
    return item;
}

static void end_item(struct outbox *outbox, struct item item)
{
    item.end = outbox->buffer->len;
    g_array_append_val(outbox->items, item);
}

void outbox_send(struct outbox *outbox, const char *peer, const struct msg *msg)
{
    struct item item = begin_item(outbox, false, peer);
    item.request = msg->id;
    msg_pack(outbox->buffer, msg);
    end_item(outbox, item);
}

void outbox_publish(struct outbox *outbox, const char *topic, struct bytes event)
{
    struct item item = begin_item(outbox, true, topic);
    g_string_append_len(outbox->buffer, event.data, (gssize)event.size);
    end_item(outbox, item);
}

size_t outbox_bytes(const struct outbox *outbox)
{
    return outbox->buffer->len;
}

void outbox_release(struct outbox *outbox)
{
    const char *buffer = outbox->buffer->str;
    for (guint i = 0; i < outbox->items->len; i++) {
        const struct item *item = &g_array_index(outbox->items, struct item, i);
        (item->is_event ? listeners_publish : listeners_send)(
            outbox->listeners, buffer + item->head,
            (struct bytes){buffer + item->body, item->end - item->body});
    }
    g_array_set_size(outbox->items, 0);
    g_string_truncate(outbox->buffer, 0);
    if (outbox->buffer->allocated_len > BUFFER_BYTES_KEPT) {
        g_string_free(outbox->buffer, TRUE);
        outbox->buffer = g_string_new(NULL);
    }
}

void outbox_retract(struct outbox *outbox, const char *error)
{
    guint count = outbox->items->len;
    for (guint i = 0; i < count; i++) {
        struct item item = g_array_index(outbox->items, struct item, i);
        g_autofree char *peer = g_strdup(outbox->buffer->str + item.head);
        if (item.request)
            outbox_send(outbox, peer,
                        &(struct msg){.type = MSG_BROKEN, .id = item.request, .broken = {error}});
    }
    if (count)
        g_array_remove_range(outbox->items, 0, count);
}
