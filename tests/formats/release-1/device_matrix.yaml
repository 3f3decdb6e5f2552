format: 1
virtual: true
state: state
app:
  apk: app.apk
  instrument: {test_apk: test.apk}
model:
  lock: assets.lock.json
  tiers:
    square-fp16: {size: 128x128, precision: fp16}
    tall-w8a16: {size: 96x128, precision: w8a16}
  steps: 6-12
  step_table: tables/{precision}/steps_{steps}.bin
  compiled: compiled/{platform}/{tier}/{graph}.bin
  graphs: [dit0, dit1, dit2, dit3, vae]
  prompts:
    - {text: a red house by day, seed: 7}
chips:
  9500:
    known_failures:
      - {cause: cache-miss, expires: 2099-01-01}
health: {quarantine_after: 1}
