# Bonsai (john-rocky/hf-to-litertlm), whose step counts are radio buttons.
# The labels are from its source at ce21c8f. This has run on a stand-in, never on the real app.
# The app downloads nothing: push its model by hand, and run `pytest --reuse`.
format: 1

app:
  apk: bonsai.apk
  driver: ui
  ui:
    images: /sdcard/Android/data/com.bonsai.imagegen/files/outputs
    errors: [{regex: ^Model files missing}, {regex: "(?m)^FAILED: "}]
    steps:
      - stops: Steps
    generate:
      - {type: "{prompt}", into: Describe an image…}
      - {choose: "{steps}", from: Steps}
      - {type: "{seed}", into: Seed}
      - tap: Generate
      - wait: Share

model:
  tiers:
    square: {size: 512x512}
  steps: [2, 4, 6, 8]
  prompts:
    - {text: a small bonsai tree in a blue ceramic pot, seed: 7}

chips: [9400]
waive:
  fresh: A person pushes the model.
  npu: It does not use the NPU.
