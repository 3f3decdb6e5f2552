# LiteRT, TensorFlow Lite, LiteRT-LM and MediaPipe.
sources:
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
  - clears: [compiled-network-rejected, unknown]
    pattern: 'compilation_get_(?:input|output)_padded_size returned'
    example: 'MediaTek compilation_get_input_padded_size returned 64 bytes'
  - means: failed
    pattern: 'Failed to create context from context binary|Failed to create a dispatch delegate kernel|Failed to finish compilation|CalculatorGraph::Run\(\) failed|Node number \d+ \(\w+\) failed to|Failed to invoke|Failed to run on the given Interpreter|delegate is not initialized|returned (?:the )?error (?:GENERAL_FAILURE|ANEURALNETWORKS_)'
    example: 'Failed to create context from context binary'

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
  - cause: corrupt-asset
    pattern: 'not a valid (?:TensorFlow Lite )?[Ff]lat[Bb]uffer|does not encode a valid TensorFlow ?Lite model|Model provided (?:has model identifier|must have at least)|Unable to (?:open|read associated file in) zip archive|Invalid magic number|Failed to verify (?:the )?(?:flatbuffer|model)|Invalid flatbuffer|Error building tflite model|kLiteRtStatusErrorInvalidFlatbuffer|Constant buffer \d+ specified an out of range offset'
    unless: '\.(?:apk|jar|dex|dm|odex|vdex|art|prof)\b'
    says: 'the model''s file is not a whole model'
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
