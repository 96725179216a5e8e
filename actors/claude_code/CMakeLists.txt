troupe_library(claude_lines actors SOURCES lines.c USES model)
troupe_library(claude_code actors
  SOURCES claude_code.c duplex.c invocation.c tool_calls.c
  USES claude_lines runtime sandbox)
