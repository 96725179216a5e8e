/* adapters.h - other protocols, over the runs of published pipelines. */
#ifndef ACTORS_WEB_ADAPTERS_ADAPTERS_H
#define ACTORS_WEB_ADAPTERS_ADAPTERS_H
#include "actors/web/exchange.h"

exchange_handler openai_list_models, openai_show_model, openai_complete;
error_wording openai_word_error;

exchange_handler webhook_receive;

/* Takes one JSON-RPC message, from HTTP or from standard input. */
exchange_handler mcp_receive;
error_wording mcp_word_error;
#endif
