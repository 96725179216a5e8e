# The replies of the model script/replies.yaml. crash.jsonl was recorded on them:
#   troupe run triage.yaml "It crashes when I save." --model script/replies.yaml
#   troupe export ID --out crash.jsonl
sorter:
  - data: {kind: bug}
writer:
  - Sorry about the crash. We are looking into it.
