troupe_library(pipeline_file common
  SOURCES agents.c catalogue.c command.c command_line.c conditions.c endpoint.c expand.c flow.c gates.c keys.c loader.c model_limits.c
          nearest.c oversight.c pipeline_file.c price_file.c prices.c protected.c providers.c runners.c sandbox.c
          schemas.c source.c steps.c tools.c tree.c tree_json.c tree_yaml.c
  USES common schema PkgConfig::JANSSON PkgConfig::YAML)
