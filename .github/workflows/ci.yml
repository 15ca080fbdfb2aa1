name: ci
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Lint, verify with --since the base, release and test
        env:
          SINCE: ${{ github.event.pull_request.base.sha || (!github.event.created && github.event.before) || 'HEAD' }}
        run: bash .ci/run
