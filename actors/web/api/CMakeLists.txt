troupe_library(web_api USES recording web)
