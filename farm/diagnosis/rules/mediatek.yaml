# MediaTek's Neuron adapter and runtime, and the APUSys driver.
sources:
  - https://github.com/dreef3/zvaka-app/blob/524aa1100aba/docs/npu-smoke-test-log.md
  - https://github.com/dreef3/zvaka-app/blob/524aa1100aba/docs/npu-investigation.md
  - https://github.com/TechBran/-whisper-everywhere/blob/17765619a6cf/docs/measurements/2026-09-09-tab-apu-probe.md
  - https://github.com/superLin006/sherpa-onnx-2025-1217/blob/1c3579d8bee7/MTK_SenseVoice_NPU_Integration_Guide.md
  - https://github.com/PaddlePaddle/Paddle-Lite/issues/7746
  - https://github.com/google-ai-edge/LiteRT/tree/main/litert/vendors/mediatek
  - https://github.com/MediaTek-NeuroPilot/tflite-neuron-delegate/blob/1b988ea65972/neuron/neuron_delegate_kernel.cc
# The adapter that has the devices, on platforms where the unversioned one is only a shim.
adapters:
  mt6993: libneuronusdk_adapter.9.mtk.so
rules:
  # A system service opens the device for the app, so the pid is never the app's.
  - cause: out-of-memory
    about: phone
    pattern: 'open apusys device node fail, errno\(12\b|(?:mem[A-Z]\w+|apusys\w*|mdw_\w+): .*fail.*(?:Out of memory|ENOMEM)|map device va fail|\b(?:memAlloc|mdw_mem_\w*(?:alloc|map)\w*):? .*fail|session_memAlloc failed|APUSys failed to allocate|NEURON_OUT_OF_MEMORY|ANEURALNETWORKS_OUT_OF_MEMORY'
    says: 'the NPU''s driver had no memory'
    example: 'open apusys device node fail, errno(12/Out of memory)'
  - cause: out-of-memory
    about: phone
    counts: if-last
    pattern: '(?i)(?:dma.?buf|dma.?heap|\bion|AHardwareBuffer)\w*.*alloc.*(?:Out of memory|ENOMEM|NO_MEMORY|\W-12\b)|alloc.*(?:dma.?buf|dma.?heap|AHardwareBuffer).*(?:Out of memory|ENOMEM|NO_MEMORY|\W-12\b)|Failed to allocate (?:AHWB|DMA-BUF|AHardwareBuffer)'
    says: 'a buffer for the NPU or the GPU could not be allocated'
    example: 'DMA_HEAP_IOCTL_ALLOC failed: Out of memory'
  - cause: access-denied
    about: phone
    pattern: 'open apusys device node fail, errno\((?:1|13)\b|/dev/apusys.*Permission denied'
    unless: '^ls:|getattr'
    says: 'Android denied access to the NPU''s device'
    fix: Open the NPU through the phone's Neuron adapter. Apps may not open /dev/apusys themselves.
    example: 'open apusys device node fail, errno(13/Permission denied)'
  - cause: apusys-open-failed
    about: phone
    pattern: 'open apusys device node fail'
    unless: 'errno\(12\b'
    says: 'the NPU''s device did not open'
    example: 'open apusys device node fail, errno(2/No such file or directory)'
  - cause: apusys-open-failed
    counts: if-last
    symptom: true
    pattern: 'APUSysEngine(?:::createInstance\(\)| initialization) failed'
    says: 'Neuron could not reach the NPU'
    fix: Ask for the whole phone's log. The `apusys` lines of the NPU's service give the reason.
    example: 'APUSysEngine initialization failed.'
  - cause: empty-kernel
    about: phone
    counts: always
    pattern: 'Run empty kernel'
    says: 'an operation was compiled to nothing'
    example: 'Unsupported build combination! Run empty kernel!'

  # Loaders try several names, so a miss counts only if the loader then gives up.
  - cause: adapter-not-loadable
    pattern: '[Uu]nable to open function Neuron'
    near: '[Uu]nable to open library libneuron'
    says: 'no Neuron adapter opened'
    example: "Unable to open library libneuron_adapter.so\nUnable to open function NeuronModel_create"
  - cause: adapter-not-loadable
    pattern: 'Load APUSys shared library failed|(?i:(?:fail(?:ed)? to|unable to|could not|cannot) (?:load|open|find) (?:any |the )?(?:MediaTek )?Neuron\s?(?:Adapter|runtime|library|API)\b|no (?:usable )?Neuron\s?adapter|Neuron\s?(?:adapter|runtime)(?: library)? (?:is )?(?:not (?:found|available)|unavailable))|UnsatisfiedLinkError.*lib(?:neuron|apu)'
    says: 'Neuron, or a library that it needs, did not load'
    example: 'Load APUSys shared library failed'
  - cause: adapter-not-loadable
    counts: if-last
    symptom: true
    pattern: '(?:dlopen failed|[Uu]nable to open library|[Ff]ail\w* to (?:dlopen|load|open)|cannot open).*?(?P<library>lib(?:neuron\w*_(?:adapter|runtime)|apu_mdw)[\w.]*)'
    unless: 'is not accessible'
    says: '{library} did not open, and no other adapter was loaded'
    example: 'dlopen failed: library "libneuron_adapter.so" not found'
  - clears: [adapter-not-loadable, undeclared-library]
    pattern: 'Loading MediaTek NeuronAdapter \.so from|Loaded NeuronAdapter shared library|Neuron\s?(?i:api) version: \d|(?i:(?:loaded|opened|using|driver=)\s*\S*libneuron\w*_adapter|libneuron\w*_adapter\S*:? (?:loaded|opened|ok\b|success))'
    unless: '(?i)dlopened by|fail|\bnot\b'
    example: 'Loaded NeuronAdapter shared library.'

  # Neuron prints these after any failure to reach the NPU, and also before it compiles again.
  - cause: compiled-network-rejected
    counts: if-last
    symptom: true
    pattern: 'Fail(?:ed)? to (?:load|deserialize|restore model from) compiled network|The header of DLA is invalid|Failed to load DLA file|Found an unsupported target|Failed to create context from context binary'
    says: 'Neuron refused a compiled graph'
    example: 'Fail to deserialize compiled network (version: 1048588)'
  - cause: compile-failed
    symptom: true
    pattern:
      - 'Neuron returned error \w+ at line \d+ while (?:adding|setting|finalizing|identifying|creating Neuron (?:model|compilation)|completing)'
      - 'Neuron(?:Compilation_(?:finish|create\w*|getSupportedOperations)|Model_(?:finish|addOper\w+))\W.*(?i:fail|error|ret\w*\W+[1-9])'
      - 'Fail(?:ed)? to (?:finish (?:compilation|model)|get compiled network)'
    unless: 'NO_ERROR|(?i:error\W+0\b)'
    unless_near: '(?:load|deserialize|from) compiled network|context binary|DLA is invalid'
    says: 'Neuron could not compile a graph'
    example: 'NeuronCompilation_finish failed with error 4'
  - cause: generate-failed
    symptom: true
    pattern: 'Neuron returned error \w+ at line \d+ while (?:running|associating|creating Neuron execution)|(?:NeuronExecution_compute|NeuronRuntime\w*_(?:inference|run))\W.*(?i:fail|error\W+[1-9])|Failed to execute network'
    says: 'Neuron could not run a compiled graph'
    example: 'Neuron returned error NEURON_BAD_STATE at line 9 while running computation.'
  - cause: unknown
    symptom: true
    pattern:
      - '(?i:\brc|错误码|返回码|结果码)\s*[=:]?\s*6(?:$|[^\w.]|\.(?:\s|$))|NEURON_UNMAPPABLE'
      - '\bNeuron[A-Z]\w+_\w+\W.*\b(?i:ret|returned|result|status|err(?:or)?|code|failed)\W+6(?:$|[^\w.])'
      - '(?i:(?:fail\w* to (?:compile|restore)|compil\w+ failed).*\b(?:ret|result|status|error|code)\W+6)(?:$|[^\w.])'
    details: ['(?P<compiling>NeuronCompilation_|(?i:\bcompil(?:e|ing|ation)\b)|编译)']
    unless: &not_neuron '(?i)\bsignal\b|SIG[A-Z]|wifi|wlan|bluetooth|\bril|audio|camera|sensor'
    says: 'Neuron returned 6'
    example: 'vae did not load: rc=6'
  # Many other things have a status or a code of 6.
  - cause: unknown
    counts: if-last
    symptom: true
    pattern: '(?i:\b(?:ret|res|result|status|err(?:or)?|code)(?: code)?|返回值?|结果|错误代码)\s*[=:]?\s*6(?:$|[^\w.]|\.(?:\s|$))'
    near: '(?i)neuron|\bnpu\b|\bdit\d*\b|\bvae\b|unet|graph|compil|model|模型|编译|加载|天[玑机璣]|dimensity|\bmt\d{4}|报错|失败'
    unless: *not_neuron
    says: 'Neuron returned 6'
    example: 'vae did not load: status 6'
