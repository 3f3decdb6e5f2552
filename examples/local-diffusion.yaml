# Local-Diffusion (rmatif/Local-Diffusion), a Flutter app.
# The labels are from its source at 184b7f9. This has run on a stand-in, never on the real app.
# The app downloads nothing, and forgets its model when it stops. Add the taps that load yours at
# the start of `generate`, as optional ones: `farm ui record` finds them.
format: 1

app:
  apk: local-diffusion.apk
  driver: ui
  ui:
    images: /sdcard/Pictures
    errors: [{regex: ^Generation failed}]
    progress: {regex: 'Step \d+/\d+'}
    steps:
      - stops: Steps
    generate:
      - {type: "{prompt}", into: Prompt}
      - {slide: Steps, to: "{steps}"}
      - {choose: "{width}", from: Width}
      - {choose: "{height}", from: Height}
      - {type: "{seed}", into: Seed (-1 for random)}
      - tap: Generate

model:
  tiers:
    square: {size: 256x256}
    tall: {size: 256x512}
  steps: [10, 20]
  prompts:
    - {text: a red house by a lake, seed: 42}

chips: [9400]
waive:
  fresh: The model is a file that a person picks.
  npu: It runs on the CPU or the GPU.
