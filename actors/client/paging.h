/* paging.h - answers that the broker splits into pages: how to ask for the next page, and how to
 * join the pages. No I/O. */
#ifndef ACTORS_CLIENT_PAGING_H
#define ACTORS_CLIENT_PAGING_H
#include "common/protocol/message.h"
#include "common/protocol/record.h"

/* Changes a show, show_call, list, approvals, budget_show or spend_show request to ask for the page
 * after this one. The request may then point into the page. False if there is no further page. */
bool paging_advance(struct msg *request, const struct msg *page);

#define PAGED_LISTS_MAX 4

/* The items of the pages so far. Start it zeroed. */
struct pages {
    GArray *lists[PAGED_LISTS_MAX];
    size_t bytes; /* as packed */
};

/* Appends the page's items, and points the page's lists at all the items so far. The copies are
 * shallow, so the memory of every page must stay. */
void pages_join(struct pages *pages, struct msg *page);
/* Hands the joined lists over to the arena. */
void pages_finish(struct pages *pages, struct arena *arena);

typedef void record_handler(void *context, const struct record *record);

/* Passes each record in the answer to a history request to the handler. True if there is a further
 * page. A refusal, or a record that cannot be read and is skipped, is described in `problem`, which
 * is otherwise left as it was. */
bool paging_read_history(const struct msg *page, record_handler *handler, void *context,
                         struct error *problem);
#endif
