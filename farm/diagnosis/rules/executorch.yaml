# ExecuTorch and its MediaTek backend.
sources:
  - https://github.com/pytorch/executorch/blob/151e6fc6ec5b/backends/mediatek/runtime/NeuronBackend.cpp
  - https://github.com/pytorch/executorch/pull/7547
rules:
  - cause: library-not-loadable
    pattern: 'Backend (?P<what>\w+) is not registered'
    says: 'ExecuTorch''s {what} is not linked into the app'
    fix: Link the backend's library whole, or load it before the model.
    example: 'Backend NeuropilotBackend is not registered.'
  - cause: corrupt-asset
    pattern: 'Program identifier ''.*'' != expected|File size \d+ too small|InvalidProgram\b|Verification failed; data may be truncated|File size is too small\. Expected file size|offset \d+ \+ size \d+ > file_size'
    says: 'the .pte file is not a whole program'
    example: "Program identifier '<!DO' != expected 'ET12'"
  - means: failed
    pattern: 'Init failed for backend|(?:Loading|Execution) of method \S+ failed'
    example: 'Init failed for backend NeuropilotBackend: 0x1'

facts:
  graph:
    # A .pte file holds a network that was compiled ahead of time.
    - pattern: 'version \d+, input \d+, output \d+, length \d+, payload size'
      action: restored
      device: npu
  phase:
    - pattern: 'Model executed successfully \d+ time\(s\) in (?P<ms>[0-9.]+) ms'
      name: execute
