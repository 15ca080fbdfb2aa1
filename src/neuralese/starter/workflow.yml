# Green means that the register matches the recomputed evidence, failed gates included,
# and that no entry that was ever committed has been deleted or rewritten.
name: verify
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install neuralese
        env:
          # What to give pip: a git URL, or the path of a wheel in this repository. It is written
          # here because a pull request from a fork gets no repository variables or secrets.
          NEURALESE: ""
        run: pip install "${NEURALESE:?set NEURALESE in .github/workflows/neuralese.yml}"
      - name: Verify and summarise
        env:
          BASE: ${{ github.event.pull_request.base.sha || (!github.event.created && github.event.before) || 'HEAD' }}
        run: |
          out=$(mktemp -d) status=0
          neuralese verify --since "$BASE" 2> "$out/error" || status=$?
          cat "$out/error" >&2
          neuralese report --since "$BASE" --out "$out/summary.md" > /dev/null 2>&1 || true
          {
            if [ "$status" -ne 0 ]; then printf '**Verification failed.**\n\n'; fi
            cat "$out/summary.md" 2> /dev/null || sed 's/^/    /' "$out/error"
          } >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
