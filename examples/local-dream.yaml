# Local Dream (xororz/local-dream), through its screens, on the CPU and on the GPU.
# The labels are from its source at 441e074. This has run on a stand-in, never on the real app.
format: 1

app:
  apk: LocalDream.apk
  driver: ui
  ui:
    images: /sdcard/Pictures/LocalDream
    errors: [{regex: ^Download failed}, {regex: ^Backend start failed}]
    dismiss: ["Got It!"]
    progress: {regex: '^\d+%$'}
    download:
      - {tap: Anything V5.0, optional: true}
      - {tap: {text: Confirm, below: Download Model}, optional: true}
      - wait: [{text: Downloaded, row: Anything V5.0}, Generate]
    steps:
      - {tap: Anything V5.0, optional: true}
      - tap: Advanced
      - stops: {regex: '^Steps: (\d+)'}
      - tap: Confirm
    generate:
      - {tap: Anything V5.0, optional: true}
      - {type: "{prompt}", into: Image Generation Prompt}
      - tap: Advanced
      - {slide: {regex: '^Steps: (\d+)'}, to: "{steps}"}
      - {slide: {regex: '^Image Size: (\d+)'}, to: "{width}"}
      - if: options.use_opencl
        then:
          - {choose: GPU, from: Runtime}
          - {tap: {text: Confirm, below: GPU Runtime Warning}, optional: true}
        else: [{choose: CPU, from: Runtime}]
      - {type: "{seed}", into: Random Seed (Optional)}
      - tap: Confirm
      - tap: Generate
      - wait: save image
      - tap: save image
      - tap: Prompt

model:
  tiers:
    small: {size: 256x256}
    large: {size: 512x512}
  steps: [8, 20]
  prompts:
    - {text: a red house by a lake, seed: 42}
    - {text: a red house by a lake, seed: 42, options: {use_opencl: true}}

chips: [9400]
waive: {npu: It runs on the CPU or the GPU of a Dimensity.}
