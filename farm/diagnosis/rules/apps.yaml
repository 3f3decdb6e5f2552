# Words that many apps use for themselves. A matrix adds its app's own with `log_patterns`.
sources:
  - https://github.com/dreef3/zvaka-app/blob/524aa1100aba/docs/npu-smoke-test-log.md
  - https://github.com/TechBran/-whisper-everywhere/blob/1555f8a5362c/docs/measurements/raw/2026-09-25-tab-113-ship-capture.txt
  - https://github.com/leejet/stable-diffusion.cpp/tree/97d2990807fe/examples
rules:
  - means: worked
    plain_words: true
    pattern:
      - '(?i)\b(?:image|picture|png|photo|result|output)s? (?:was |is )?(?:saved|generated|written|ready|done)\b'
      - '\b(?:saved|wrote|generated) (?:the |an? |\d )?(?:image|picture)|\bsaved (?:to )?\S+\.(?:png|jpe?g|webp)\b'
      - '\b(?:generation|generate(?:_image)?|inference|txt2img|img2img|sampling|denois\w+|run|warm-?up|smoke.test|self.?(?:check|test))[^\w\n]+(?:was |is )?(?:complete|finished|done|succe|passed|ok\b)'
      - '\b(?:model|engine|pipeline|session|interpreter)s? (?:was |is )?(?:(?:created and )?(?:loaded|initiali[sz]ed|created|executed) (?:successfully|in \d)|ready\b)'
      - '\bsuccessfully (?:loaded|initiali[sz]ed|created) (?:the )?(?:model|engine|pipeline|session)\s*(?:$|from|in|on|:)'
      - 'save result image .*\(success\)|SUCCESS! write generated image|Inference timings in us'
      - '\b(?:inference|generation|eval) (?:time|took|latency)\W+[\d.]*[1-9]|\b(?:speed|time)\s*[:=].*[1-9][\d.]* ?tok(?:ens?)?(?:/s| per second)'
      - '(?:生成|出图|推理|绘制|自检)(?:成功|完成|完毕|通过|正常|耗时)|图(?:片|像)已(?:保存|生成)|模型加载(?:成功|完成)'
    unless: '(?i)\b(?:not|no|never|before|until|cannot|failed|fails|failures?|errors?|exceptions?|cancell?ed|aborted|should|expected?|when|once|if)\b|n''t|没有|未|无法|不能|失败|之前|曾经|以前|上个|旧版'
    example: 'picture saved'
  - means: failed
    plain_words: true
    pattern:
      - '(?i)\b(?:fail(?:ed|s|ure)?|unable|could not|couldn''t|cannot|can''t|error) (?:to )?(?:load|creat|initiali[sz]|init|start|generat|build|open|run|apply|compil|invok)\w* (?:the |an? )?(?:\w+ )?(?:model|engine|session|interpreter|backend|delegate|pipeline|graph|image|picture|executor|context|generator)'
      - '\b(?:model|engine|session|backend|pipeline|graph|generation|inference|denoiser|benchmarking|npu)(?: \w+)? (?:failed|did not (?:load|start))'
      - '(?:加载|初始化|生成|推理|启动|编译|出图)\S?\S?失败|无法(?:加载|生成|启动|出图)|闪退'
      - 'FATAL EXCEPTION|Fatal signal|Abort message|Process: \S+, PID: |terminating (?:with|due to) uncaught'
    example: 'Failed to create engine'
  - clears: [compiled-network-rejected, unknown, download-failed, missing-asset]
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
      - '(?:NPU|GPU|OpenCL|Vulkan|NNAPI|Neuron).*(?:using|use|switching to) (?:the )?CPU instead'
      - '(?:NPU|GPU|OpenCL|Vulkan|NNAPI|Neuron).*(?:failed|unavailable|not available|not supported)\W.*(?:using|switching to|retrying (?:with|on)|running on) (?:the )?CPU\b'
      - '(?:回退|回落|降级|退回)(?:到|至|为)?\s*CPU|(?:失败|不可用).*(?:改用|切换[到至为])\s*CPU'
    unless:
      - '(?i)^\W*when\b|\b(?:node|op|operator|operation|layer|tensor|kernel)s?\b|CPU execution for|算子'
      - '\b(?:no|never|without|not|may|might|can|if|allow\w*|enabl\w+|disabl\w+) f\w+[\s-]?back|未回退|不回退'
      - 'back to \w+\s*[:=]?\s*(?:false|0|no|off|disabled)\b|back to \w+ (?:if|when|on failure)\b'
      - 'sampl|text.?encoder|tokeni[sz]er|embedd|\bclip\b|文本编码'
    says: 'the runtime fell back to the CPU'
    example: 'NPU refused, falling back to CPU'
  - cause: corrupt-asset
    plain_words: true
    pattern:
      - '(?i)\b(?:sha-?256|sha-?1|md5|checksum|crc|hash|integrity) (?:check |verification |validation )?(?:mismatch|failed|does not match)'
      - '\b(?:model|weights?)(?: file)? (?:is |may be |appears (?:to be )?)?(?:corrupt|truncated|incomplete)|\b(?:corrupt(?:ed)?|truncated) model\b'
      - '\b(?:file|model|download\w*) size mismatch|ZipException: (?:invalid (?:entry|stored|block|distance)|zip END header|archive is not a ZIP|error in opening zip)|End.of.central.directory (?:signature )?not found|Unexpected end of ZLIB'
      - '(?:模型|文件)\S?\S?(?:损坏|不完整|校验失败)|(?:sha-?256|md5|哈希)值?\s*(?:校验失败|不匹配|不一致)'
    unless: '(?i)\b(?:dex|oat|vdex|odex|profile|shader|BlobCache|ClassLoaderContext|cache)\b|\.(?:apk|jar)\b'
    says: 'the app found a damaged file'
    example: 'SHA-256 mismatch for unet.bin'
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
      - '\.(?:tflite|litertlm|task|onnx|mnn|pte|dla|gguf|safetensors)\b.*(?:ENOENT|No such file|File doesn''t exist)'
      - '(?i:\bmodel file (?:not found|does not exist|is missing))|模型文件(?:不存在|缺失|未找到)'
    unless: &not_needed '/(?:vendor|odm|system)/|(?i:cache\b[^/]|download(?:ing)?\b[^/])|下载'
    says: 'a file of the model is not there'
    fix: Check that the download is whole before the load.
    example: 'FileNotFoundException: /data/x/unet.mnn: open failed: ENOENT (No such file or directory)'
  - cause: missing-asset
    counts: if-last
    symptom: true
    pattern: '(?:Can''t open file:|Could not open '')\S*\.(?:mnn|tflite)\b'
    unless: *not_needed
    says: 'a file of the model did not open'
    fix: Check that the file is there, and that the app may read it.
    example: "Could not open '/data/x/unet.tflite'."
