# The demo app, driven through its screens alone: pytest --matrix demo/ui_matrix.yaml
format: 1
virtual: true

app:
  apk: app-104.apk
  upgrade_from: [app-101.apk, app-103.apk]
  leftovers: [/sdcard/Download/FarmDemo, /sdcard/Pictures/FarmDemo]
  driver: ui
  ui:
    images: /sdcard/Pictures/FarmDemo
    errors: [Something went wrong]
    progress: {id: progress}
    labels:
      square-fp16: Square · best
      square-w8a16: Square · fast
      tall-w8a16: Tall · fast
    notice:
      - wait: Farm Demo
      - read: {id: notice}
    download:
      - tap: Download model
        optional: true
      - wait: {id: prompt}
    steps:
      - tap: "{tier}"
      - stops: {regex: 'Steps: (\d+)'}
    generate:
      - tap: "{tier}"
      - type: "{prompt}"
        into: {id: prompt}
      - type: "{seed}"
        into: Seed
      - slide: {regex: 'Steps: (\d+)'}
        to: "{steps}"
      - tap: Generate
      - wait: Save
      - tap: Save
      - back
    cancel:
      - tap: Cancel
      - gone: {id: progress}
    assets:
      - tap: Settings
      - tap: Model files
      - wait: Report
      - collect: '(?P<path>\S+) · (?P<bytes>[\d,]+) B · (?P<sha256>\w+)'
      - back
      - back
    self_check:
      - tap: "{tier}"
      - tap: Settings
      - tap: Self-check
      - wait: Report
      - collect: '(?P<graph>\w+): (?:(?P<passed>OK)|(?P<failed>FAILED))'
      - back
      - back
    sources:
      - tap: Settings
      - {type: "{url}", into: Download source}
      - {type: "{fallback}", into: Second source}
      - tap: Use these sources
      - wait: Sources saved
      - back
    clear_cache:
      - tap: Settings
      - tap: Delete compiled graphs
      - wait: Deleted
      - back
  log_facts:  # The app's own log lines.
    library: '运行库 (?P<name>\S+) 版本 (?P<version>\S+) 设备 \[(?P<devices>.*)\]'
    graph:
      - pattern: '图 (?P<name>\w+) 从缓存恢复 rc=(?P<code>\d+) 设备=(?P<device>\S*) 文件=(?P<file>\S+)'
        action: restored
      - pattern: '图 (?P<name>\w+) 编译 rc=(?P<code>\d+) 设备=(?P<device>\S*) 文件=(?P<file>\S+)'
        action: compiled
    phase: '耗时 (?P<name>\w+) (?P<seconds>[\d.]+) 秒'

model:
  sources: [demo://primary, demo://fallback]
  lock: assets.lock.json
  tiers:
    square-fp16: {size: 128x128, precision: fp16}
    square-w8a16: {size: 128x128, precision: w8a16}
    tall-w8a16: {size: 96x128, precision: w8a16}
  steps: 6-12
  step_table: tables/{precision}/steps_{steps}.bin
  tables: ["tables/{precision}/position_{size}.bin"]
  graphs: [dit0, dit1, dit2, dit3, vae]
  compiled: compiled/{platform}/{tier}/{graph}.bin
  prompts:
    - {text: a red house by day, seed: 7}
    - {text: a sailing boat at sunset, seed: 11}

trace: {folder: /sdcard/Android/data/dev.dimensityfarm.demo/files/trace}

reference_chip: 9400
chips:
  9500: {adapter: libneuronusdk_adapter.9.mtk.so, notice: none}
  9400: {models: [MT6991], adapter: libneuronusdk_adapter.mtk.so, notice: none}
  9400+: {models: [MT8799], adapter: libneuronusdk_adapter.mtk.so, notice: none}
  8400: {adapter: libneuronusdk_adapter.mtk.so, notice: none}
  8350: {bins: [MT6897Z_B/ZA], adapter: libneuronusdk_adapter.mtk.so, notice: Nobody has verified this chip}
  8300: {models: [2311DRK48G], adapter: libneuronusdk_adapter.mtk.so, notice: Nobody has verified this chip}

budgets: {image: 30s, first_image: 1m, cold_compile: 2m, slowdown: 1.5, noise: 5s}

goldens: ../golden
state: ../.farm
