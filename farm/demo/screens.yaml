# The demo app's screens. farm/demo/phones/views.py says what a row may hold.
starting:
  - {text: Checking the model}
welcome:
  - {text: Farm Demo}
  - {text: "{notice}", id: notice, when: notice}
  - {button: Download model, set: {screen: working, progress: Starting}, do: download}
  - {button: Settings, do: settings}
working:
  - {text: "{progress}", id: progress}
  - {bar: "{spinner}"}
  - {button: Cancel, when: cancellable, do: cancel}
editor:
  - {text: Farm Demo}
  - {text: "{notice}", id: notice, when: notice}
  - {button: Square · best, set: {tier: square-fp16}, do: choose}
  - {button: Square · fast, set: {tier: square-w8a16}, do: choose}
  - {button: Tall · fast, set: {tier: tall-w8a16}, do: choose}
  - {field: prompt, id: prompt, hint: Describe a picture}
  - {field: seed, hint: Seed}
  - {text: "Steps: {steps}"}
  - {slider: steps, stops: stops}
  - {button: Generate, set: {screen: working, progress: Loading}, do: generate}
  - {button: Settings, do: settings}
  - {text: "Tier: {tier}", id: tier}
settings:
  - {field: source, hint: Download source}
  - {field: fallback, hint: Second source}
  - {button: Use these sources, do: use_sources}
  - {button: Self-check, set: {screen: working, progress: Checking}, do: self_check}
  - {button: Delete compiled graphs, do: delete_compiled}
  - {button: Model files, set: {screen: working, progress: Reading}, do: list_files}
  - {text: "{message}", when: message}
report:
  - {text: Report}
  - {text: "{report}"}
result:
  - {text: Your picture}
  - {button: Save, do: save}
  - {text: "Saved as {saved}", when: saved}
error:
  - {text: Something went wrong}
  - {text: "{error}"}
  - {button: OK, set: {screen: starting}, do: start}
