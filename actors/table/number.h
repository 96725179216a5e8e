/* number.h - numbers as spreadsheets write them, with a decimal point or a decimal comma. */
#ifndef ACTORS_TABLE_NUMBER_H
#define ACTORS_TABLE_NUMBER_H

/* The number in JSON's spelling, given that `mark` is '.' or ','; or NULL if the text is no number
 * with that mark. Thousands may be set apart by the other mark, a space or an apostrophe. Caller
 * frees. */
char *number_with_mark(const char *text, char mark);
#endif
