troupe_library(web_api USES web)
