troupe_library(claude_code USES pipeline runtime sandbox)
