# Runs the nightly profile as one shard for each chip, then merges the shards into one report.
# Copy it to .github/workflows/. Give each runner the label chip-ID for each chip that it holds,
# and one runner the label farm-history.
name: Phones, nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: phones-nightly

env:
  PROJECT: my-farm  # The folder that `farm init` wrote. A dot is the repository's root.
  APK: app/build/outputs/apk/release/app-release.apk

jobs:
  # Built once: shards of different APKs cannot be merged.
  build:
    runs-on: [self-hosted, phones]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
      - run: ./gradlew assembleRelease  # The instrument driver also needs assembleAndroidTest.
      - uses: actions/upload-artifact@v6
        with:
          name: apks
          path: app/build/outputs/apk
          overwrite: true

  shard:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        chip: ["9500", "9400", "9400plus", "8400", "8350", "8300"]
    runs-on: [self-hosted, "chip-${{ matrix.chip }}"]
    timeout-minutes: 480
    env:
      CHIP: ${{ matrix.chip }}
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
      - uses: actions/download-artifact@v7
        with:
          name: apks
          path: app/build/outputs/apk

      # The matrix needs the line `state: ${FARM_STATE:-.farm}`.
      - name: Set up the farm
        run: |
          python3 -m venv .venv
          .venv/bin/pip install -r "$PROJECT/requirements.txt"
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          echo "FARM_STATE=$HOME/.local/state/dimensity-farm/$GITHUB_REPOSITORY" >> "$GITHUB_ENV"

      # Failed and untested cells are left to the merged report to judge.
      - name: Test on the phones
        id: test
        run: |
          results="$GITHUB_WORKSPACE/shards/$CHIP"
          cd "$PROJECT"
          pytest --apk="$GITHUB_WORKSPACE/$APK" --profile=nightly --chip="$CHIP" \
            --results="$results" &
          pid=$!
          trap 'kill -TERM "$pid"; wait "$pid"' INT TERM
          code=0
          wait "$pid" || code=$?
          case "$code" in 0 | 1 | 75) test -f "$results/summary.json" ;; *) exit "$code" ;; esac

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: shard-${{ matrix.chip }}
          path: |
            shards
            !shards/*/allure-results
          overwrite: true
          retention-days: 3

  report:
    needs: shard
    if: ${{ !cancelled() && needs.shard.result != 'skipped' }}
    runs-on: [self-hosted, farm-history]
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
      # Each artifact holds its chip's folder, so one shard unpacks in the same way as several.
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards

      - name: Set up the farm
        run: |
          python3 -m venv .venv
          .venv/bin/pip install -r "$PROJECT/requirements.txt"
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          echo "FARM_STATE=$HOME/.local/state/dimensity-farm/$GITHUB_REPOSITORY" >> "$GITHUB_ENV"

      # The cells of a shard that never arrived show as not tested.
      - name: Merge the shards
        id: merge
        run: |
          code=0
          cd "$PROJECT"
          farm report "$GITHUB_WORKSPACE"/shards/* --output="$GITHUB_WORKSPACE/farm-results" \
            --history="$FARM_STATE" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          [ "$code" -eq 75 ] || exit "$code"

      - name: Not tested (the farm's fault, not the build's)
        if: steps.merge.outputs.code == '75'
        run: |
          echo "::error title=Not tested::Nothing failed, but some cells did not run. Try farm doctor."
          exit 75

      - name: Show the summary
        if: always()
        run: |
          [ ! -f farm-results/summary.md ] || cat farm-results/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: farm-results
          path: farm-results
          overwrite: true
          retention-days: 30

  # Compiles the graphs that are missing or stale. A person publishes the artifact.
  graphs:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    strategy:
      fail-fast: false
      matrix:
        chip: ["9500", "9400", "9400plus", "8400", "8350", "8300"]
    runs-on: [self-hosted, "chip-${{ matrix.chip }}"]
    timeout-minutes: 240
    env:
      CHIP: ${{ matrix.chip }}
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
      - uses: actions/download-artifact@v7
        with:
          name: apks
          path: app/build/outputs/apk

      - name: Set up the farm
        run: |
          python3 -m venv .venv
          .venv/bin/pip install -r "$PROJECT/requirements.txt"
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          echo "FARM_STATE=$HOME/.local/state/dimensity-farm/$GITHUB_REPOSITORY" >> "$GITHUB_ENV"

      - name: Collect the missing graphs
        id: collect
        run: |
          cd "$PROJECT"
          exec farm cache collect --chip="$CHIP" --missing --apk="$GITHUB_WORKSPACE/$APK" \
            --output="$GITHUB_WORKSPACE/graphs"

      # Only after a proof, so that an artifact is always fit to publish.
      - uses: actions/upload-artifact@v6
        with:
          name: graphs-${{ matrix.chip }}
          path: graphs
          if-no-files-found: ignore
          overwrite: true
          retention-days: 14
