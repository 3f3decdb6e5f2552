# LiteRT, TensorFlow Lite, LiteRT-LM and MediaPipe.
sources:
  - https://github.com/google-ai-edge/LiteRT/blob/main/litert/runtime/compiled_model.cc
  - https://github.com/google-ai-edge/LiteRT/blob/main/tflite/core/subgraph.cc
  - https://github.com/google-ai-edge/LiteRT/blob/main/tflite/delegates/nnapi/nnapi_delegate.cc
  - https://github.com/google-ai-edge/LiteRT/blob/07455eeb8b7b/litert/vendors/mediatek/neuron_adapter_api.cc
  - https://github.com/google-ai-edge/LiteRT/blob/01d971c556e3/litert/runtime/dispatch/litert_dispatch.cc
  - https://github.com/google-ai-edge/LiteRT-LM/issues/3413
  - https://github.com/google-ai-edge/LiteRT-LM/issues/1466
  - https://github.com/google-ai-edge/gallery/issues/1
  - https://github.com/tensorflow/tensorflow/issues/56533
  - https://github.com/tensorflow/tensorflow/issues/43793
  - https://github.com/tensorflow/tensorflow/issues/40949
  - https://github.com/DenisovAV/flutter_gemma/issues/28
rules:
  - cause: wrong-adapter
    pattern: 'Incompatible Neuron SDK (?:major |minor )?version|bytecode compiled with [\d.]+, but runtime is|Neuron (?:SDK |[Aa]dapter |runtime )?version mismatch'
    details: ['bytecode compiled with (?P<built>[\d.]*\d), but runtime is (?P<what>[\d.]*\d)']
    says: 'the model was compiled for Neuron {built|of one version}, and the loaded adapter is {what|another}'
    fix: LiteRT keeps the last adapter that opens. Declare only the one of the model's version, or compile the model for this one.
    example: 'Incompatible Neuron SDK major version: bytecode compiled with 8.2.26, but runtime is 7.3.1'
  - clears: [wrong-adapter]
    pattern: 'Neuron SDK version check passed'
    example: 'Neuron SDK version check passed'
  # An app that asks only for the GPU or the CPU logs a missing dispatch library too, and goes on.
  - cause: dispatch-not-loadable
    counts: if-last
    pattern: 'No dispatch library found|Unsupported dispatch runtime version|Dispatch API interface not found|Dispatch library directory option not set|dlopen failed.*libLiteRt(?:Dispatch|CompilerPlugin)|libLiteRtDispatch\S* .*(?:not found|cannot locate symbol|failed)|Found Dispatch API with an unsupported version|undefined symbol: LiteRtDispatchGetApi|(?i:(?:failed to|could not|cannot|unable to) (?:load|find|open) (?:the )?(?:\w+ )?dispatch (?:lib|runtime))|(?:Could not|Failed to) load .*libLiteRtDispatch'
    says: 'LiteRT has no dispatch library that it can use'
    example: 'No dispatch library found in /data/local/tmp'
  - cause: dispatch-not-loadable
    counts: if-last
    symptom: true
    pattern: 'Failed to initialize Dispatch API|No usable Dispatch runtime|unresolved custom op: DISPATCH_OP'
    says: 'LiteRT''s dispatch library did not start'
    example: 'Failed to initialize Dispatch API'
  - clears: [dispatch-not-loadable]
    pattern: 'Dispatch API (?:build|vendor) ID|with delegate \(\w*(?:Gpu|_CL|_GL|WEBGPU|ML_DRIFT)'
    example: 'Dispatch API build ID: MediaTek Dispatch API version 0.1.0'
  # LiteRT asks for buffer sizes only once a graph is ready to run.
  - clears: [compiled-network-rejected, unknown, compile-failed]
    pattern: 'compilation_get_(?:input|output)_padded_size returned'
    example: 'MediaTek compilation_get_input_padded_size returned 64 bytes'
  - means: failed
    pattern: 'Failed to create context from context binary|Failed to create a dispatch delegate kernel|Failed to finish compilation|CalculatorGraph::Run\(\) failed|Node number \d+ \(\w+\) failed to|Failed to invoke|Failed to run on the given Interpreter|delegate is not initialized|returned (?:the )?error (?:GENERAL_FAILURE|ANEURALNETWORKS_)'
    example: 'Failed to create context from context binary'

  - clears: [undeclared-library]
    pattern: 'Falling back to OpenGL'
    example: 'Falling back to OpenGL'
  - clears: [undeclared-library, gpu-failed]
    pattern: 'Initialized Open(?:GL|CL)-based API|Created [1-9]\d* GPU delegate kernels|Loaded OpenCL library'
    example: 'Initialized OpenGL-based API.'
  - cause: gpu-failed
    pattern: 'Failed to build program executable|Failed to (?:clEnqueue\w+|create (?:a compute|compute|2D texture|command queue|kernel))|TfLiteGpuDelegate Invoke: |Shader compilation failed|Failed to (?:read|upload|write) data (?:from|to) GPU'
    says: 'the GPU could not build or run a kernel'
    example: 'Failed to build program executable - Build program failure'
  - cause: gpu-failed
    symptom: true
    pattern: 'TfLiteGpuDelegate (?:Init|Prepare): |\((?:TfLiteGpuDelegate\w*|LITERT_CL|ML_DRIFT\w*)\) failed to'
    says: 'the GPU delegate failed'
    example: 'TfLiteGpuDelegate Init: No shader implementation for transpose'
  - cause: out-of-memory
    pattern: 'Failed to allocate device memory|kLiteRtStatusErrorMemoryAllocationFailure|Mmap of .* failed with error ''12'''
    says: 'the runtime could not allocate memory'
    example: 'Failed to allocate device memory (clCreateBuffer): Out of host memory'
  - cause: backend-fallback
    counts: always
    symptom: true
    pattern: 'Restored (?:original|previous) execution plan after delegate application failure|the model graph will not be executed by the delegate|No operations will run on the GPU'
    unless_near: 'Exception|Benchmarking failed'
    says: 'a delegate failed, and the graph went back to the CPU'
    example: 'Restored original execution plan after delegate application failure.'
  - cause: compile-failed
    pattern:
      - 'Didn''t find op for builtin opcode|Encountered unresolved custom op|Op builtin_code out of range|Didn''t find custom op for name'
      - 'Select TensorFlow op\(s\), included in the given model, is\(are\) not supported|Regular TensorFlow ops are not supported by this interpreter'
    unless: 'DISPATCH_OP'
    says: 'the runtime lacks an operation of the model'
    fix: Ship the runtime of the version that converted the model, with all of the model's operations.
    example: "Didn't find op for builtin opcode 'FULLY_CONNECTED' version '12'"
  - cause: compile-failed
    symptom: true
    pattern:
      - 'NN API returned error \w+ at line \d+(?: while (?:adding|setting|finalizing|identifying|configuring|completing|creating NNAPI (?:model|compilation))|\.?\s*$)'
      - 'ANeuralNetworks(?:Compilation|Model)_\w+\W.*(?i:fail|error)|(?:IDevice::)?prepareModel\w*(?:\(\))? (?:failed|returned (?:the )?error)'
      - 'Validation failed for operation [A-Z_]+|Failed to add operation\b'
      - 'Node number \d+ \(\w+\) failed to prepare|Unexpected failure when preparing tensor allocations|Cannot create interpreter'
      - 'Failed to apply (?:\w+ )?delegate|Error applying delegate|ModifyGraphWithDelegate\W.*failed|Failed to modify graph with delegate|only supports static-sized tensors with a graph'
      - 'kLiteRtStatusError(?:Compilation|InvalidLegalization)|Some ops are not accelerated|Failed to (?:compile (?:the )?model|create (?:the )?compiled\s?[Mm]odel|apply compiler plugins|build TFL interpreter|allocate tensors)|AllocateTensors\(\) failed|(?i:compil\w+).*\b(?i:status|code|error)\W+504\b'
    # Other rules know why these fail.
    unless_near: '(?:GpuDelegate\w*|LITERT_CL|ML_DRIFT\w*)(?: (?:Init|Prepare): |\) failed)|compiled network|context binary|DLA is invalid|(?i:ailed to apply GPU)'
    says: 'the runtime could not build a graph'
    example: 'NN API returned error ANEURALNETWORKS_BAD_DATA at line 9 while adding operation.'
  - cause: generate-failed
    symptom: true
    pattern:
      - 'Failed to (?:invoke|run|execute) (?:the )?(?:compiled model|interpreter|tflite|model)|(?:LiteRt\w*|\.cc:\d+\])\W+Failed to invoke|Node number \d+ \(\w+\) failed to invoke|Failed to run on the given Interpreter|Invoke called on model that is not'
      - 'NN API returned error \w+ at line \d+ while (?:running|starting|waiting|associating|creating NNAPI (?:execution|burst))|ANeuralNetworksExecution_\w+\W.*(?i:fail|error)'
      - 'Cannot copy (?:to|from|between) a TensorFlowLite tensor'
    says: 'the runtime could not run a graph that it had built'
    example: 'Failed to invoke the compiled model'
  - cause: corrupt-asset
    pattern: 'not a valid (?:TensorFlow Lite )?[Ff]lat[Bb]uffer|does not encode a valid TensorFlow ?Lite model|Model provided (?:has model identifier|must have at least)|Unable to (?:open|read associated file in) zip archive|Invalid magic number|Unsupported or unknown file format|(?:INVALID_ARGUMENT|engine|model)\W+Unsupported file format|TF_LITE_\w+ not found in the model|Model provided is schema version|model asset bundle file is not valid|is not a valid zip|Cannot mmap empty file|Failed to verify (?:the )?(?:flatbuffer|model)|Invalid flatbuffer|Error building tflite model|kLiteRtStatusErrorInvalidFlatbuffer|Constant buffer \d+ specified an out of range offset'
    unless: '\.(?:apk|jar|dex|dm|odex|vdex|art|prof)\b|Could not open'
    says: 'the model''s file is damaged, or of a format that LiteRT does not know'
    example: 'The model is not a valid Flatbuffer buffer'

facts:
  library:
    - 'Loading MediaTek NeuronAdapter \.so from: (?P<name>\S+)'
    - 'Neuron (?:api|API) version: (?P<version>[0-9.]+)'
  graph:
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*Dispatch'
      device: npu
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*XNNP'
      device: cpu
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*(?:Gpu|GPU|_CL|_GL|ML_DRIFT)'
      device: gpu
    # NNAPI does not say which device it chose, and on a 9500 it has only the CPU.
    - pattern: 'Replacing (?P<taken>\d+)(?: out of (?P<total>\d+))? node\(s\) with delegate \(\w*Nnapi'
      device: nnapi
