# ExecuTorch and its MediaTek backend.
sources:
  - https://github.com/pytorch/executorch/blob/151e6fc6ec5b/backends/mediatek/runtime/NeuronBackend.cpp
  - https://github.com/pytorch/executorch/pull/7547
  - https://github.com/pytorch/executorch/blob/main/runtime/executor/method.cpp
rules:
  - cause: library-not-loadable
    pattern: 'Backend (?P<what>\w+) is not registered'
    says: 'ExecuTorch''s {what} is not linked into the app'
    fix: Link the backend's library whole, or load it before the model.
    example: 'Backend NeuropilotBackend is not registered.'
  - cause: corrupt-asset
    pattern: 'Program identifier ''.*'' != expected|File size \d+ too small|InvalidProgram\b|PytorchStreamReader failed (?:reading zip|locating file)|Error 0x23\] Invalid program|Program validation failed|Verification failed; data may be truncated|File size is too small\. Expected file size|offset \d+ \+ size \d+ > file_size'
    says: 'the .pte file is not a whole program'
    example: "Program identifier '<!DO' != expected 'ET12'"
  - cause: compile-failed
    pattern: 'Missing operator: \[|kernel ''\w+::[\w.]+'' not found|instructions don''t have corresponding operator registered|OperatorMissing|Error 0x14\] Operator missing'
    says: 'ExecuTorch was built without an operator of the model'
    fix: Link the kernel library that has the operator, or export the model without it.
    example: 'Missing operator: [3] aten::gelu.out'
  - cause: compile-failed
    symptom: true
    pattern: 'Init failed for backend|Loading of method \S+ failed|Failed to load method|Failed parsing tensor at index|XNNCompiler::compileModel failed|Delegate\s?[Ii]nvalid\s?[Cc]ompatibility|Backend \w+ is not available'
    unless_near: 'compiled network|DLA is invalid'
    says: 'ExecuTorch could not build a graph'
    example: 'Init failed for backend XnnpackBackend: 0x1'
  - cause: generate-failed
    symptom: true
    pattern: '(?:CALL_DELEGATE execute|KernelCall) failed at instruction|Execution (?:of method \S+ failed|failed for method)|Error (?:resizing tensor at|setting) input|Input \d+ has unexpected scalar type|Attempted to resize a static tensor'
    says: 'ExecuTorch could not run a graph that it had built'
    example: 'CALL_DELEGATE execute failed at instruction 0: 0x1'
  - cause: missing-asset
    pattern: 'Cannot load \w+ path\W+(?:!!|path does not exist)'
    says: 'a file of the model is not there'
    fix: Check that the download is whole before the load.
    example: 'Cannot load model path: path does not exist: /data/x/unet'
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
