# Tests every build on the phones of one self-hosted runner. Copy it to .github/workflows/.
name: Phones

# Not pull_request: a fork's code must never reach a machine with your phones on it.
on:
  push:
    branches: ["**"]
  workflow_dispatch:

permissions:
  contents: read

# A newer build of a branch drops the one that is waiting or running.
concurrency:
  group: phones-${{ github.ref }}
  cancel-in-progress: true

env:
  PROJECT: my-farm  # The folder that `farm init` wrote. A dot is the repository's root.
  APK: app/build/outputs/apk/release/app-release.apk

jobs:
  phones:
    runs-on: [self-hosted, phones]
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true

      - name: Build the app
        run: ./gradlew assembleRelease  # The instrument driver also needs assembleAndroidTest.

      # Checkout wipes the workspace, so history lives outside it. The matrix needs the line
      # `state: ${FARM_STATE:-.farm}`, and the project's requirements.txt pins dimensity-farm.
      - name: Set up the farm
        run: |
          python3 -m venv .venv
          .venv/bin/pip install -r "$PROJECT/requirements.txt"
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
          echo "FARM_STATE=$HOME/.local/state/dimensity-farm/$GITHUB_REPOSITORY" >> "$GITHUB_ENV"

      # Cancelling signals only the shell. Passed on, it frees the phones and writes the results.
      - name: Test on the phones
        id: test
        run: |
          cd "$PROJECT"
          pytest --apk="$GITHUB_WORKSPACE/$APK" --profile=build \
            --results="$GITHUB_WORKSPACE/farm-results" &
          pid=$!
          trap 'kill -TERM "$pid"; wait "$pid"' INT TERM
          code=0
          wait "$pid" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          [ "$code" -eq 75 ] || exit "$code"

      - name: Not tested (the farm's fault, not the build's)
        if: steps.test.outputs.code == '75'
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
          retention-days: 14
