troupe_library(http actors
  SOURCES http.c sse.c
  USES common PkgConfig::CURL)

troupe_library(model actors
  SOURCES anthropic_decode.c anthropic_encode.c chat_decode.c chat_encode.c chat_shortcuts.c
          decoder.c dialect.c draft.c ending.c endpoint.c failure.c json.c model.c ollama.c
          overflow.c request.c responses_decode.c responses_encode.c retry.c strict.c think_tags.c
          usage.c vendor.c
  USES http PkgConfig::JANSSON)
