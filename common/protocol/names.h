/* names.h - lets a field or a record type have a name in C that differs from its name on the wire.
 *
 * Released wire names never change. To give one a better name in C, write RENAMED(c_name,
 * wire_name) where the table takes a name. */
#ifndef COMMON_PROTOCOL_NAMES_H
#define COMMON_PROTOCOL_NAMES_H

#define RENAMED(c_name, wire_name) c_name, wire_name

/* Each takes a plain name or a RENAMED pair. C_NAME is an identifier, and WIRE_NAME a string. */
#define C_NAME(...) NAMES_FIRST(__VA_ARGS__, )
#define WIRE_NAME(...) NAMES_QUOTE_SECOND(__VA_ARGS__, __VA_ARGS__, )

#define NAMES_FIRST(first, ...) first
#define NAMES_QUOTE_SECOND(first, second, ...) #second
#endif
