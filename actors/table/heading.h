/* heading.h - the names of columns, as people type them. */
#ifndef ACTORS_TABLE_HEADING_H
#define ACTORS_TABLE_HEADING_H

/* Without the spaces and invisible characters at either end. Caller frees. */
char *heading_trim(const char *text);

/* The form in which two names are compared: "Ticket  ID" and "ticket-id" are both "ticket_id".
 * Caller frees. */
char *heading_key(const char *text);
#endif
