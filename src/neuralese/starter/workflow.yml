# Green means that the register matches the recomputed evidence, failed gates included,
# and that no entry of the base branch was deleted or rewritten.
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
        # Set the repository variable NEURALESE to what you gave pip: a git URL or a wheel.
        env:
          NEURALESE: ${{ vars.NEURALESE }}
        run: pip install "${NEURALESE:?set the repository variable NEURALESE to a git URL or a wheel}"
      - name: Verify
        env:
          BASE: ${{ github.event.pull_request.base.sha || (!github.event.created && github.event.before) || 'HEAD' }}
        run: neuralese verify --since "$BASE"
      - name: Summarise
        if: always()
        run: |
          neuralese report --out summary.md || true  # the step above has already judged the ledger
          cat summary.md >> "$GITHUB_STEP_SUMMARY"
