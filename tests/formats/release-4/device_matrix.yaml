format: 1
virtual: true
language: en
state: state
app:
  apk: demo/app-104.apk
  instrument: {test_apk: demo/farm-test.apk}
  other_files: [/sdcard/Download/Other]
model:
  tiers: {square-fp16: {size: 128x128, precision: fp16}}
  steps: [11, 12]
  prompts: [{text: a red house by day, seed: 7}]
chips: {"9500": {}}
pin_goldens: true
times: {download: 7m, image: 80s}
waive: {npu: a sample of a waiver}
