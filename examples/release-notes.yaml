# Release notes from the commits since the last tag. Run it inside a git repository:
#
#   troupe run examples/release-notes.yaml "Version 1.4, for end users"
name: release-notes
model: anthropic/claude-sonnet-5-5
agents:
  log:
    command:
      - sh
      - -c
      - |
        tag=$(git describe --tags --abbrev=0 2>/dev/null)
        git log --no-merges --max-count=300 --format='- %s%n%w(0,2,2)%b' ${tag:+"$tag.."}
    idempotent: true
  writer:
    instructions: |
      Draft release notes in Markdown from the git log, for the readers that the task names.
      Group them as Added, Changed and Fixed, with anything that needs action on upgrade first.
      Leave out changes that those readers would never notice.
  editor:
    instructions: |
      Check the writer's draft against the git log. Remove each claim that the log does not
      support, add anything important that is missing, and tighten the wording.
      Reply with the final notes only.
