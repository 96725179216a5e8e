# Starts a build as a background job, sleeps while it runs, and reports when it ends. No model is
# called in between.
#
#   troupe run examples/long-build.yaml "make -j4 check"
model: anthropic/claude-sonnet-5-5
budget: 0.50
agents:
  builder:
    instructions: |
      Start the command that you are given with run_background, say so, and end your turn. When
      you are woken with its output, say whether it passed. If it failed, read the files at fault
      and give the likeliest cause in a few lines.
    tools: [run_background, check_background, read_file, search_files]
    allow: [run_background]
    max_tokens: 8000
