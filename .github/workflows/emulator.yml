# The rehearsal on Android's emulator: the one place where this project meets real Android.
# This workflow has not run yet.
name: Android emulator

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  rehearse:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        api-level: [31, 35]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install --constraint ci/pins.txt .

      - name: Let the emulator use KVM
        run: sudo chmod 666 /dev/kvm

      # In a folder with no matrix, since this repository's own starts virtual phones.
      - name: Rehearse
        uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api-level }}
          arch: x86_64
          target: google_apis
          profile: pixel_6
          script: ci/rehearse "$RUNNER_TEMP/rehearsal"

      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: rehearsal-api-${{ matrix.api-level }}
          path: ${{ runner.temp }}/rehearsal
          retention-days: 14
