# Fails a pull request that makes the app slower. Copy this to
# .github/workflows/, set the repository variable SERVEBENCH_GIT_URL to your
# copy of servebench, and change the lines marked "Yours".
name: Performance gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      # Yours: the loss that is allowed, the time under load, and the request.
      MARGIN: 5%
      BUDGET: 60s
      REQUEST_PATH: /
    steps:
      # A pull request is checked out merged, so its first parent is the base that it would change.
      - name: Check out the change
        uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-go@v6
        with:
          go-version: stable

      # The module is not published, so it is installed from a clone.
      - name: Install servebench
        env:
          GIT_URL: ${{ vars.SERVEBENCH_GIT_URL }}
        run: |
          git clone --depth 1 "${GIT_URL:?set the repository variable SERVEBENCH_GIT_URL}" "$RUNNER_TEMP/servebench"
          go install -C "$RUNNER_TEMP/servebench" ./cmd/servebench

      # Both race in one job, so that a slow or noisy runner slows them alike.
      # Exit 3 is a loss or a broken new build, and 1 an old build that does not work.
      # Yours: how the app is built and started.
      - name: Race them
        run: |
          servebench compare --base HEAD^ \
            --build 'go build -o app .' --app './app -port {port}' \
            --via direct --path "$REQUEST_PATH" \
            --budget "$BUDGET" --fail-if-slower "$MARGIN" --out gate-run

      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('gate-run/run.json') != '' }}
        run: servebench report gate-run --format md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the run
        if: ${{ !cancelled() && hashFiles('gate-run/run.json') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: gate-run
          path: gate-run
