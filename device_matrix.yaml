# The demo's matrix. docs/matrix.md lists every key. Paths are relative to this file.
format: 1

# Six virtual phones and a model host, on loopback. Delete this line to use the phones that adb sees.
virtual: true

app:
  apk: demo/app-104.apk # or a list of splits; `pytest --apk FILE` replaces it
  upgrade_from: [demo/app-101.apk, demo/app-103.apk] # releases that users still have
  driver: instrument # or ui, http, command, module:Class
  instrument:
    test_apk: demo/farm-test.apk
  # These outlive an uninstall, so a fresh install removes them.
  leftovers: [/sdcard/Download/FarmDemo, /sdcard/Pictures/FarmDemo]

model:
  sources: [demo://primary, demo://fallback] # where the app downloads from: URLs or folders
  lock: demo/assets.lock.json # every file's size and hash, written by `farm assets lock`
  tiers: # a size and a precision each
    square-fp16: {size: 128x128, precision: fp16}
    square-w8a16: {size: 128x128, precision: w8a16}
    tall-w8a16: {size: 96x128, precision: w8a16}
  steps: 6-12
  # Where things are in the published model.
  step_table: tables/{precision}/steps_{steps}.bin
  tables: ["tables/{precision}/position_{size}.bin"]
  compiled: compiled/{platform}/{tier}/{graph}.bin
  graphs: [dit0, dit1, dit2, dit3, vae] # all must run on the NPU
  prompts: # every build runs the first; the nightly run, all
    - {text: a red house by day, seed: 7}
    - {text: a sailing boat at sunset, seed: 11}

reference_chip: 9400 # shared goldens come from it

# An entry selects phones by platform. Where two share one, `models`, `bins` or `serials` narrows.
# `status: optional` lets a chip be absent, and `status: bring-up` lets it fail too.
chips:
  9500:
    adapter: libneuronusdk_adapter.9.mtk.so # the Neuron library that the app must load
    notice: none # the support notice at first launch: none, or words from it
  9400: &verified
    models: [MT6991]
    adapter: libneuronusdk_adapter.mtk.so
    notice: none
  9400+:
    <<: *verified
    models: [MT8799] # a tablet
  8400:
    adapter: libneuronusdk_adapter.mtk.so
    notice: none
  8350:
    bins: [MT6897Z_B/ZA]
    adapter: libneuronusdk_adapter.mtk.so
    notice: Nobody has verified this chip
  8300:
    models: [2311DRK48G]
    adapter: libneuronusdk_adapter.mtk.so
    notice: Nobody has verified this chip

# What the app may take, on the host's clock. A chip can have budgets of its own.
budgets:
  image: 30s
  first_image: 1m
  cold_compile: 2m
  slowdown: 1.5
  noise: 5s # virtual phones share the host's cores, so their times wander

# `build` and `nightly` exist without being named. An entry changes only the keys that it gives.
profiles:
  build:
    fresh: all # `rotate` gives one chip the fresh install, and updates the others in place
    mirror: false # true fetches each file once, and serves it to the phones over adb
