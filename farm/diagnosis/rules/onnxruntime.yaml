# ONNX Runtime. It keeps shape nodes on the CPU by design, and warns of each.
sources:
  - https://github.com/microsoft/onnxruntime/issues/6229
  - https://github.com/microsoft/onnxruntime/issues/22927
  - https://github.com/microsoft/onnxruntime-inference-examples/issues/444
  - https://github.com/microsoft/onnxruntime/issues/11488
  - https://github.com/microsoft/onnxruntime/blob/11c2da799dfe/java/src/main/java/ai/onnxruntime/OrtException.java
rules:
  - cause: corrupt-asset
    pattern: '[Pp]rotobuf parsing failed|INVALID_PROTOBUF|are out of bounds or can\s?not be read in full|ORT model verification failed|No graph was found in the protobuf|ModelProto does not have a graph'
    says: 'the model''s file is not a whole model'
    example: 'Load model from unet.onnx failed:Protobuf parsing failed.'
  - cause: out-of-memory
    pattern: 'Failed to allocate memory for requested buffer|Exception during initialization: (?:std::)?bad.alloc'
    says: 'the runtime could not allocate memory'
    example: 'Failed to allocate memory for requested buffer of size 4294967296'
  - cause: missing-asset
    pattern: 'NO_SUCHFILE|Load model \S+ failed\. File doesn''t exist'
    says: 'a file of the model is not there'
    fix: Check that the download is whole before the load.
    example: 'Error code - ORT_NO_SUCHFILE - message: Load model from unet failed'
  - cause: compile-failed
    pattern:
      - 'INVALID_GRAPH|This is an invalid model\.|Could not find an implementation for|(?:No Op registered for|is not a registered function/op)|Failed to find kernel for|Could not find OrtValue with name'
      - 'Unsupported model IR version|ORT format model version \[?\d+\]? is not supported|only \*?guarantees\*? support for models stamped|\[(?:Shape|Type)InferenceError\]|Type Error: Type '
    unless: '\[[VIW]:onnxruntime'
    says: 'ONNX Runtime rejects the model''s graph'
    fix: Export the model for this version of ONNX Runtime, with only the operators that its build has.
    example: 'Error code - ORT_NOT_IMPLEMENTED - message: Could not find an implementation for ConvInteger(10)'
  - cause: compile-failed
    symptom: true
    pattern: 'Exception during initialization|model_builder\.cc:\d+ \w+|ORT_EP_FAIL|\bEP_FAIL :|fallback to CPU EP has been explicitly disabled|Failed to finalize QNN graph'
    unless: '\[[VIW]:onnxruntime'
    says: 'ONNX Runtime could not build a graph'
    example: 'Exception during initialization: unordered_map::at: key not found'
  - cause: generate-failed
    symptom: true
    pattern: 'Non-zero status code returned while running|Got invalid dimensions for input|Invalid rank for input|Unexpected input data type|Invalid (?:Feed )?[Ii]nput [Nn]ame|Missing Input: '
    says: 'ONNX Runtime could not run a graph that it had built'
    example: 'Non-zero status code returned while running Conv node.'
  - means: failed
    pattern: 'OrtException|Ort::Exception|Non-zero status code returned while running'
    example: 'ai.onnxruntime.OrtException: Error code - ORT_FAIL'

facts:
  graph:
    - pattern: 'number of nodes in the graph: (?P<total>\d+) +number of nodes supported by NNAPI: (?P<taken>\d+)'
      device: nnapi
    - pattern: 'All nodes placed on \[(?:CPU|Xnnpack)ExecutionProvider\](?:\. Number of nodes: (?P<taken>\d+))?'
      device: cpu
    - pattern: 'All nodes placed on \[(?:Neuron|QNN)ExecutionProvider\]'
      device: npu
    - pattern: 'All nodes placed on \[WebGpuExecutionProvider\]'
      device: gpu
