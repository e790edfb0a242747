name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.15
            3.14
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  platforms:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}${{ matrix.oldest && ', lower bounds' || '' }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.14", oldest: true }
          - { os: ubuntu-24.04, python: "3.15" }
          - { os: ubuntu-24.04-arm, python: "3.15" }
          - { os: macos-15, python: "3.15" }
          # The command's tests use POSIX file names.
          - { os: windows-2025, python: "3.15", options: --ignore tests/test_command.py }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.oldest
        run: |
          python .ci/oldest.py > "$RUNNER_TEMP/oldest.txt"
          echo "PIP_CONSTRAINT=$RUNNER_TEMP/oldest.txt" >> "$GITHUB_ENV"
      - run: python -m pip install --editable ".[test]"
      - run: pytest -m "not slow" ${{ matrix.options }}
