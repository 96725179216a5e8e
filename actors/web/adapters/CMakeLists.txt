troupe_library(web_adapters USES web_api)
