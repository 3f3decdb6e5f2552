# The rehearsal's app as a project. The rehearsal adds the phone, and the paths of this folder.
format: 1

app:
  driver: ui
  leftovers: [/sdcard/Pictures/dimensity-farm-rehearsal]
  assets_dir: /sdcard/Android/data/dev.dimensityfarm.rehearsal/files/model
  ui:
    images: /sdcard/Pictures/dimensity-farm-rehearsal
    errors: {regex: '^Failed: '}
    sources:
      - {type: "{url}", into: {class: EditText}}
    download:
      - {tap: Download, optional: true}
      - wait: Generate
    steps:
      - stops: {regex: 'Steps: (\d+)'}
    generate:
      - {type: "{prompt} #{seed}", into: {class: EditText}}
      - {slide: {regex: 'Steps: (\d+)'}, to: "{steps}"}
      - tap: Generate

model:
  lock: assets.lock.json
  tiers: {tiny: 128x128 fp16}
  steps: [3, 4, 5]
  prompts:
    - {text: hills 天玑, seed: 7}  # Not only ASCII, which a phone may type in another way.

waive: {npu: The rehearsal's app draws on the CPU.}
profiles:
  build: {mirror: true, origin_once: false, steps: all}  # The app has no source of its own.
video: false

# The app is tiny, so an emulator or a warm phone will do. A person is waiting.
health: {battery: 0, skin: 150, free_memory: 64MB, retries: 0}
deadlines: {install: 45, launch: 30, download: 30, generate: 30, lease: 10, health: 5, reconnect: 10}
