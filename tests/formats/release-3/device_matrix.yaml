format: 1
virtual: true
state: state
pin_goldens: true
app:
  apk: demo/app-104.apk
  driver: instrument
  instrument: {test_apk: demo/farm-test.apk}
model:
  sources: [demo://primary]
  lock: assets.lock.json
  tiers:
    square-fp16: {size: 128x128, precision: fp16}
  steps: 11-12
  step_table: tables/{precision}/steps_{steps}.bin
  compiled: compiled/{platform}/{tier}/{graph}.bin
  graphs: [dit0, dit1, dit2, dit3, vae]
  prompts: [{text: a red house by day, seed: 7}]
chips: [9400, 9500]
profiles:
  build: {checks: [fresh, assets, steps, images, npu, trace], steps: ends}
