# The demo app, driven through its HTTP server alone: pytest --matrix demo/http_matrix.yaml
format: 1
virtual: true

app:
  apk: app-104.apk
  upgrade_from: [app-101.apk, app-103.apk]
  leftovers: [/sdcard/Download/FarmDemo, /sdcard/Pictures/FarmDemo]
  driver: http
  http:
    port: 8081
    ready: /health
    download: {path: /download, method: POST, result: files}
    generate:
      path: /generate
      body:
        prompt: "{prompt}"
        seed: "{seed}"
        steps: "{steps}"
        width: "{width}"
        height: "{height}"
        precision: "{precision}"
        lora: "{options.lora}"
        guidance: "{options.guidance}"
        image: "{inputs.image}"
        mask: "{inputs.mask}"
      result: image
      encoding: rgb
      done: step
      total: total_steps
    cancel: {path: /cancel, method: POST}
    steps:
      path: /steps?width={width}&height={height}&precision={precision}
      result: steps
    notice: {path: /notice, result: notice}
    assets: {path: /settings/files, result: files, columns: {bytes: size}}
    self_check:
      path: /settings/self-check
      body: {width: "{width}", height: "{height}", precision: "{precision}"}
      result: graphs
    sources: {path: /settings/sources, body: {urls: "{urls}"}}
    clear_cache: {path: /settings/delete-compiled, method: POST}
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
