# Words that many apps use for themselves. A matrix adds its app's own with `log_patterns`.
sources:
  - https://github.com/dreef3/zvaka-app/blob/524aa1100aba/docs/npu-smoke-test-log.md
  - https://github.com/TechBran/-whisper-everywhere/blob/1555f8a5362c/docs/measurements/raw/2026-09-25-tab-113-ship-capture.txt
  - https://github.com/leejet/stable-diffusion.cpp/tree/97d2990807fe/examples
words:
  # The work of a model.
  model:
    - '(?i)tflite|tensorflow|litert|onnx|\bmnn|\bncnn|executorch|\bETLOG|ggml|gguf|\bllama|mediapipe|neuron|nnapi'
    - 'diffusion|denois|\bunet|\bvae\b|\bdit\d*\b|safetensors|hugging|modelscope|模型'
    - '(?:load\w*|the) model\b|model\s?(?:load|download|file|repo)'
  # One graph that a model cannot do without.
  graph: ['(?i)(?:\b|_)(u_?net|vae|text(?:_| )?encoder|tokeni[sz]er|clip|dit_?\d*|transformer)(?:\b|_)']
  # The app begins work on one.
  beginning: ['(?i)\b(?:loading|compiling|creating|initiali[sz]ing|running)\b|正在|开始']
  # What a model runs on. Drivers and the camera log these words too.
  hardware: ['(?i)(?:\b|_)npu(?:\b|_)|apusys|opencl']
  # The app says that it can do without what failed.
  caught:
    - '\b(?:[Oo]ptional |[Ss]kipp(?:ed|ing)\b|[Ii]gnor(?:ed|ing)\b|[Cc]ontinuing\b|[Cc]arrying on|not (?:needed|required))|可选|跳过|忽略'
  # Lines that do not show that a process went on with its work.
  not_normal:
    - '(?i:fail|error|exception|unable|cannot|could not|traceback|\b(?:exit|abort|ended|died|shutting down|stopp|releas|destroy)|失败|错误)'
    - '[:)]\s+(?:at \w+\.|Caused by|\.\.\. \d+ more)|Sending signal|GC freed |(?:Blocking|Starting a blocking|Alloc \w+) GC|Forcing collection|Clamp target'
  # Lines that Android writes in every app's process, whatever the app itself does.
  framework:
    - '\b(?:ViewRootImpl|VRI|Choreographer|\w*BufferQueue\w*|OpenGLRenderer|HWUI|InputMethod\w*|ImeTracker|Insets\w+|Surface\w*|CompatChange\w+|Compatibility\w+|ProfileInstaller|AutofillManager|DecorView|Toast|MIUIInput|EGL_emulation|chatty)\b'
rules:
  - means: worked
    plain_words: true
    pattern:
      - '(?i)\b(?:image|picture|png)s? (?:was |is )?(?:saved|generated|written|ready|done)\b|\b(?:result|output)s? (?:was |is )?(?:saved|generated|written)\b'
      - '\b(?:saved|wrote|generated) (?:the |an? |\d )?(?:image|picture)|\bsaved (?:\w+ ){0,2}\S+\.(?:png|jpe?g|webp)\b'
      - '\b(?:generation|generate(?:_image)?|inference|txt2img|img2img|sampling|denois\w+|run|warm-?up|smoke.test|self.?(?:check|test))[^\w\n]+(?:was |is )?(?:complete|finished|done|succe|passed|ok\b)'
      - 'save result image .*\(success\)|SUCCESS! write generated image|Inference timings in us'
      - '\b(?:inference|generation|eval) (?:time|took|latency)\W+[\d.]*[1-9]|\b(?:speed|time)\s*[:=].*[1-9][\d.]* ?tok(?:ens?)?(?:/s| per second)'
      - '(?:生成|出图|推理|绘制|自检)(?:成功|完成|完毕|通过|正常|耗时)|图(?:片|像)已(?:保存|生成)'
    unless: &no_success '(?i)(?:success|\bok)\W+false|\b(?:status|rc|ret|code)\W{1,3}-\d|\brc\W+[1-9]|\bnull\W*$|\b0 (?:image|picture)|\b(?:not|no|never|before|until|cannot|failed|fails|failures?|errors?|exceptions?|cancell?ed|aborted|should|expected?|when|once|if)\b|n''t|没有|未|无法|不能|失败|之前|曾经|以前|上个|旧版'
    example: 'picture saved'
  - means: worked
    plain_words: true
    one_graph: true
    pattern:
      - '(?i)\b(?:model|engine|pipeline|session|interpreter)s? (?:was |is )?(?:(?:created and )?(?:loaded|initiali[sz]ed|created|executed) (?:successfully|in \d)|ready\b)'
      - '\bmodel (?:has been |was |is )?loaded[.!]?\s*$|\b(?:model|engine|pipeline|interpreter) (?:load(?:ing)?|init\w*) (?:ok\b|succe|complete|done|finished)|main: server is listening on'
      - '\bsuccessfully (?:loaded|initiali[sz]ed|created) (?:the )?(?:model|engine|pipeline|session)\s*(?:$|from|in|on|:)'
      - '模型加载(?:成功|完成)'
    unless: *no_success
    example: 'model loaded successfully'
  - means: failed
    plain_words: true
    one_graph: true
    pattern:
      - '(?i)\b(?:fail(?:ed|s|ure)?|unable|could not|couldn''t|cannot|can''t|error) (?:to )?(?:load|creat|initiali[sz]|init|start|generat|build|open|run|apply|compil|invok)\w* (?:the |an? )?(?:\w+ )?(?:model|engine|session|interpreter|backend|delegate|pipeline|graph|image|picture|executor|context|generator)'
      - '\b(?:model|engine|session|backend|pipeline|graph|generation|inference|denoiser|benchmarking|npu|unet|vae|dit_?\d*)(?: \w+)? (?:failed|did not (?:load|start))'
      - '(?:加载|初始化|生成|推理|启动|编译|出图)\S?\S?失败|无法(?:加载|生成|启动|出图)|闪退'
    unless: '(?:(?:别的|其[他它])的?(?i:app|应用|软件)|微信|抖音|相册|浏览器)[都也会就全老总是]*闪退'
    example: 'Failed to create engine'
  - means: failed
    fatal: true
    pattern: 'FATAL EXCEPTION|Fatal signal|Abort message|Process: \S+, PID: |terminating (?:with|due to) uncaught'
    example: 'FATAL EXCEPTION: main'
  # Without such a line, the CPU is the app's own choice.
  - means: wants-npu
    pattern:
      - '(?i)(?:\b|_)(?:npu|nnapi|neuron|mdla)(?:\b|_)|(?:neuron|nnapi|dispatch)\s?delegate|(?:nnapi|neuron|qnn)ExecutionProvider|neuropilot'
      - 'dispatch (?:library|api|runtime)'
    unless:
      # LiteRT tries to register the NPU in every app.
      - 'NPU accelerator could not be loaded|NPU accelerator is disabled|W.*npu_registry'
      - '(?i:(?:npu|nnapi|neuron)\W{1,3}(?:false|off|no|disabled|0)\b|(?:without|disabl\w+|not using) (?:the )?(?:npu|nnapi))'
    unless_near: '(?i)\b(?:request\w*|select\w*|prefer\w*|chose\w*)(?: (?:backend|accelerator))?\W{1,4}cpu\b|Main\s?Executor\s?Settings: backend: CPU'
    example: 'NPU accelerator registered.'
  - clears: [compiled-network-rejected, unknown, download-failed, missing-asset, compile-failed, generate-failed]
    pattern: '(?i)\b(?:denois\w+|sampling|diffusion)?\s*step:? [1-9]\d?\s*/\s*\d+\s*(?:$|[(,]|in |took |done)|第\s*\d+\s*/\s*\d+\s*步\s*$'
    unless: '(?i)load|compil|fail|error'
    example: 'step 3/8'
  # ONNX Runtime and others also say "fall back" of single nodes, which is normal.
  - cause: backend-fallback
    counts: always
    plain_words: true
    pattern:
      - '(?i)\bf(?:all(?:ing|s|en)?|ell)[\s-]?back (?:to|on) (?:the |using )?(?:cpu|xnnpack)(?:\b|ExecutionProvider)'
      - 'Falling back to \[.CPUExecutionProvider'
      - '\b(?:NPU\b|GPU|OpenCL|Vulkan|NNAPI|Neuron).*(?:using|use|switching to) (?:the )?CPU instead'
      - '\b(?:NPU\b|GPU|OpenCL|Vulkan|NNAPI|Neuron).*(?:failed|unavailable|not available|not supported)\W.*(?:using|switching to|retrying (?:with|on)|running on) (?:the )?CPU\b'
      - '(?:回退|回落|降级|退回)(?:到|至|为)?\s*CPU|(?:失败|不可用).*(?:改用|切换[到至为])\s*CPU'
    unless:
      - '(?i)^\W*when\b|\b(?:node|op|operator|operation|layer|tensor|kernel)s?\b|CPU execution for|算子'
      - '\b(?:no|never|without|not|may|might|can|if|allow\w*|enabl\w+|disabl\w+) f\w+[\s-]?back|\b(?:no need|not need(?:ed)?|not necessary|not going) to f\w+[\s-]?back'
      - '(?:未|不|没有?|无需|不用|不必|不需要?|不会|避免|禁止)(?:回退|回落|降级|退回)'
      - 'back to \w+\s*[:=]?\s*(?:false|0|no|off|disabled)\b|back to \w+ (?:if|when|on failure)\b'
      - 'sampl|text.?encoder|tokeni[sz]er|embedd|\bclip\b|文本编码'
    says: 'the runtime fell back to the CPU'
    example: 'NPU refused, falling back to CPU'
  - cause: corrupt-asset
    plain_words: true
    pattern:
      - '(?i)\b(?:sha-?256|sha-?1|md5|checksum|crc|hash|integrity) (?:check |verification |validation )?(?:mismatch|failed|does not match)'
      - '\b(?:model|weights?)(?: file)? (?:is |may be |appears (?:to be )?)?(?:corrupt|truncated|incomplete)|\b(?:corrupt(?:ed)?|truncated) model\b'
      - '\b(?:unsupported|unknown|unrecogni[sz]ed|invalid) model (?:file )?format|\bmodel(?: file)? format (?:is )?(?:not (?:supported|recogni[sz]ed)|unknown|unsupported)|模型(?:文件)?格式(?:不支持|错误|无效|不正确)|(?:不支持|未知|无法识别)的模型(?:文件)?格式'
      - '\b(?:file|model|download\w*) size mismatch|ZipException: (?:invalid (?:entry|stored|block|distance)|zip END header|archive is not a ZIP|error in opening zip)|End.of.central.directory (?:signature )?not found|Unexpected end of ZLIB'
      - '(?:模型|文件)\S?\S?(?:损坏|不完整|校验失败)|(?:sha-?256|md5|哈希)值?\s*(?:校验失败|不匹配|不一致)'
    unless: '(?i)\b(?:dex|oat|vdex|odex|profile|shader|BlobCache|ClassLoaderContext|cache)\b|\.(?:apk|jar)\b'
    says: 'the app found a file that is damaged, or that it cannot read'
    example: 'SHA-256 mismatch for unet.bin'
  - cause: compile-failed
    counts: if-last
    symptom: true
    plain_words: true
    pattern:
      - '(?i)\b(?:fail(?:ed)? to|could not|cannot|unable to) (?:compile|build) (?:the )?(?:\w+ )?(?:model|graph|network)\b'
      - '\b(?:model|graph|network|dit_?\d*|vae|unet|npu|neuron|nnapi)(?: \w+)? (?:(?:compil\w+|build) (?:has )?failed|failed to (?:compile|build)|does not compile)'
      - '(?:模型|图|dit_?\d*|vae|unet)\s*编译(?:失败|不过|出错)|编译(?:模型|图)\S?失败'
    unless_near: '(?:load|deserialize|from) compiled network|context binary|DLA is invalid|GpuDelegate|CalculatorGraph'
    says: 'the app says that a graph could not be built'
    example: 'graph vae failed to compile'
  - cause: generate-failed
    counts: if-last
    symptom: true
    plain_words: true
    pattern: '(?i)\b(?:model|graph|dit_?\d*|vae|unet|npu) (?:exec(?:ution)?|inference|invoke) failed|推理(?:失败|出错)'
    says: 'the app says that a graph could not run'
    example: 'unet execution failed'
  - cause: out-of-memory
    counts: if-last
    plain_words: true
    pattern:
      - '(?i)\b(?:not enough|insufficient) (?:free |device |GPU )?(?:memory|RAM)\b|\bout of memory\b|Cannot allocate memory'
      - '\b(?:fail(?:ed)? to|cannot|can''t|could not|unable to) alloc(?:ate)? (?:[\d.]+ ?(?:bytes|[KMG]i?B)|(?:\w+ ){0,2}(?:memory|buffer))|Memory allocation failed'
      - '内存(?:不足|不够|溢出|分配失败)|記憶體不足'
    # Android's own rules know these lines, and whom they are about.
    unless: '(?i)Kill(?:ed)? process|Kernel panic|gralloc|GraphicBuffer|codec|audio|pinned|mlock|apusys|mem\w+: .*fail'
    says: 'the app says that it has too little memory'
    example: '加载失败：内存不足'
  - cause: missing-asset
    counts: if-last
    plain_words: true
    pattern:
      - '\.(?:tflite|lite|litertlm|task|onnx(?:[._]data)?|ort|mnn|pte|ptl|dla|gguf|safetensors)\b.*(?:ENOENT|No such file|(?i:\b(?:does not|doesn''t|not) exist|not found|is missing\b|errno\W+2\b)|不存在)'
      - '(?:(?:FileNotFound|NoSuchFile|PathNotFound)Exception|No such file|(?i:\b(?:file|asset|path) (?:does not exist|doesn''t exist|not found)|(?:unable to|failed to|cannot|could not|can''t|couldn''t) (?:find|locate|(?:open|load) asset)|missing (?:model|file|asset))|找不到).*\.(?:tflite|lite|litertlm|task|onnx|ort|mnn|pte|ptl|dla|gguf|safetensors)\b'
      - '(?i:model)\S*\.bin\b.*(?:ENOENT|No such file)'
      - '(?i:\bmodel (?:(?:file|path|asset)s? )?(?:was |is )?(?:not found|does not exist|doesn''t exist|missing\b)|(?:cannot|could not|can''t|couldn''t|unable to) find (?:the )?model\b)|模型文件(?:不存在|缺失|未找到|丢失)|(?:找不到|未找到|缺少)模型'
    unless: &not_needed '/(?:vendor|odm|system)/|https?://|EACCES|Permission denied|(?i:cache\b[^/]|download(?:ing)?\b[^/]|\b(?:op|operator|kernel|tensor|symbol|method|signature|metadata)\b.{0,60} not found)|下载|\.lite\.'
    says: 'a file of the model is not there'
    fix: Check that the download is whole before the load.
    example: 'FileNotFoundException: /data/x/unet.mnn: open failed: ENOENT (No such file or directory)'
  - cause: missing-asset
    counts: if-last
    symptom: true
    pattern: '(?i)(?:can''t|cannot|could not|unable to|failed to) open (?:\w+ ){0,2}(?:at|file)?\W*\S*\.(?:mnn|tflite|litertlm|task|onnx|ort|pte|dla|gguf|safetensors)\b'
    unless: *not_needed
    says: 'a file of the model did not open'
    fix: Check that the file is there, and that the app may read it.
    example: "Could not open '/data/x/unet.tflite'."
