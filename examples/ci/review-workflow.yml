# For GitHub Actions: keep it as .github/workflows/review.yml. See docs/ci-review.md.
name: Review

# With this event the workflow is not the pull request's, and has secrets even for a fork.
on:
  pull_request_target:
    types: [opened, reopened, synchronize, labeled]

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    shell: bash

jobs:
  review:
    # A fork's pull request spends money only when someone with access labels it.
    if: >-
      github.event.label.name == 'review' ||
      (github.event.action != 'labeled' &&
       github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    concurrency:
      group: review-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    env:
      NUMBER: ${{ github.event.pull_request.number }}
      HEAD_SHA: ${{ github.event.pull_request.head.sha }}
    steps:
      - name: Check out the base branch
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          fetch-depth: 0
          persist-credentials: false

      - name: Install troupe
        env:
          DEB_URL: ${{ vars.TROUPE_DEB_URL }}
          DEB_SHA256: ${{ vars.TROUPE_DEB_SHA256 }}
        run: |
          curl --fail --silent --show-error --location --output "$RUNNER_TEMP/troupe.deb" "$DEB_URL"
          echo "$DEB_SHA256  $RUNNER_TEMP/troupe.deb" | sha256sum --check
          sudo apt-get update -qq
          sudo apt-get install -qy "$RUNNER_TEMP/troupe.deb"

      - name: Fetch the pull request as data
        env:
          GH_TOKEN: ${{ github.token }}
          # The runner's git configuration has filters, which a .gitattributes could call.
          GIT_CONFIG_GLOBAL: /dev/null
          GIT_CONFIG_NOSYSTEM: "1"
        run: |
          # The runner takes commands from the log, where an error may quote the pull request.
          echo "::stop-commands::$(cat /proc/sys/kernel/random/uuid)"
          git -c credential.helper='!gh auth git-credential' fetch --quiet origin "$HEAD_SHA"
          git diff --no-ext-diff --no-textconv "HEAD...$HEAD_SHA" >"$RUNNER_TEMP/change.diff"
          git -c core.symlinks=false -c core.hooksPath=/dev/null \
            worktree add --quiet --detach "$RUNNER_TEMP/head" "$HEAD_SHA"

      - name: Review
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          TROUPE_HOME: ${{ runner.temp }}/troupe
        run: |
          echo "::stop-commands::$(cat /proc/sys/kernel/random/uuid)"
          # A task must be UTF-8, and a diff need not be.
          python3 -I -c 'import sys; print(sys.stdin.buffer.read().decode(errors="replace").replace("\0", ""))' \
            <"$RUNNER_TEMP/change.diff" |
            troupe run .github/review.yaml --workspace "$RUNNER_TEMP/head" >"$RUNNER_TEMP/review.txt"

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # Indented, the text is a code block: it can mention nobody and load no image.
          {
            printf 'A model reviewed %s:\n\n' "$HEAD_SHA"
            tr -d '\r' <"$RUNNER_TEMP/review.txt" | sed 's/^/    /'
          } >"$RUNNER_TEMP/comment.md"
          gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file "$RUNNER_TEMP/comment.md"
