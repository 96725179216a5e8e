/* undefine.h - forgets the macros of declare.h and define.h. */
#undef CHOICES
#undef CHOICE
#undef SHAPE
#undef FIELD
#undef TEXT
#undef JSON
#undef INT
#undef BOOL
#undef MAYBE_INT
#undef MAYBE_REAL
#undef ONE_OF
#undef STRUCT
#undef LIST
#undef TEXTS
#undef BYTES
#undef BYTES_LIST
