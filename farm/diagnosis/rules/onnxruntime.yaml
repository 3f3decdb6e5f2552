# ONNX Runtime. It keeps shape nodes on the CPU by design, and warns of each.
sources:
  - https://github.com/microsoft/onnxruntime/issues/6229
  - https://github.com/microsoft/onnxruntime/issues/22927
  - https://github.com/microsoft/onnxruntime-inference-examples/issues/444
rules:
  - cause: corrupt-asset
    pattern: '[Pp]rotobuf parsing failed|INVALID_PROTOBUF|are out of bounds or can\s?not be read in full|ORT model verification failed|No graph was found in the protobuf|ModelProto does not have a graph'
    says: 'the model''s file is not a whole model'
    example: 'Load model from unet.onnx failed:Protobuf parsing failed.'
  - cause: out-of-memory
    pattern: 'Failed to allocate memory for requested buffer|Exception during initialization: (?:std::)?bad.alloc'
    says: 'the runtime could not allocate memory'
    example: 'Failed to allocate memory for requested buffer of size 4294967296'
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
