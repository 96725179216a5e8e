#include "common/protocol/types.h"

#include "common/protocol/define.h"

#include "common/protocol/pipeline.def"
#include "common/protocol/transcript.def"

#include "common/protocol/run.def"

#include "common/protocol/fact.def"
