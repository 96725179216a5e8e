troupe_library(pipeline_file common
  SOURCES agents.c command.c expand.c flow.c keys.c loader.c nearest.c pipeline_file.c
          price_file.c price_table.c prices.c providers.c source.c
          tree.c tree_json.c tree_yaml.c
  USES common PkgConfig::JANSSON PkgConfig::YAML)
