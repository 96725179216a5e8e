#include "actors/tools/offers.h"

#include "common/pipeline/builtin_tools.h"

bool offer_of(const struct tool *tool, struct tool_offer *offer)
{
    const struct builtin_tool *builtin =
        tool->kind == TOOL_BUILTIN ? builtin_tool_find(tool->name) : NULL;
    if (builtin)
        *offer = (struct tool_offer){builtin->name, builtin->description, builtin->parameters};
    else
        *offer = (struct tool_offer){tool->name, tool->description,
                                     tool->parameters ? tool->parameters : "{}"};
    return builtin || tool->kind == TOOL_COMMAND || tool->target;
}
