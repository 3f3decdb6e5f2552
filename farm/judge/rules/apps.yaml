# Words that many apps use for themselves. A matrix adds its app's own with `log_patterns`.
# People use the same words to ask and to guess, so a question or a wish does not count.
sources:
  - https://github.com/dreef3/zvaka-app/blob/524aa1100aba/docs/npu-smoke-test-log.md
  - https://github.com/TechBran/-whisper-everywhere/blob/1555f8a5362c/docs/measurements/raw/2026-09-25-tab-113-ship-capture.txt
  - https://github.com/leejet/stable-diffusion.cpp/tree/97d2990807fe/examples
rules:
  - means: worked
    pattern: '(?i)\b(?:image|picture|png|photo|result|output)s? (?:was |is )?(?:saved|generated|written|ready|done)\b|\b(?:saved|wrote|generated) (?:the |an? |\d )?(?:image|picture)|\b(?:generation|inference|txt2img|sampling|denois\w+|run|warm-?up)\W+(?:was |is )?(?:complete|finished|done|succe|ok\b)|\b(?:model|engine|pipeline|session)s? (?:was |is )?(?:(?:created and )?(?:loaded|initiali[sz]ed|created|executed) successfully|ready\b)|save result image .*\(success\)|SUCCESS! write generated image|Inference timings in us|(?:生成|出图|推理|绘制)(?:成功|完成|完毕)|图(?:片|像)已(?:保存|生成)|模型加载成功'
    unless: '(?i)\b(?:not|no|never|before|until|cannot|failed|fails|failures?|errors?|exceptions?|cancell?ed|aborted|should|expected?|when|once|if)\b|n''t|没有|未|无法|失败|之前|曾经|以前|上个|旧版'
    example: 'picture saved'
  - means: failed
    pattern: '(?i)\b(?:fail(?:ed|s|ure)?|unable|could not|cannot|can''t|error) (?:to )?(?:load|creat|initiali[sz]|init|start|generat|build|open|run|apply|compil|invok)\w* (?:the |an? )?(?:\w+ )?(?:model|engine|session|interpreter|backend|delegate|pipeline|graph|image|picture|executor|context|generator)|\b(?:model|engine|session|backend|pipeline|graph|generation|inference|denoiser|benchmarking|npu)(?: \w+)? (?:failed|did not (?:load|start))|(?:加载|初始化|生成|推理|启动|编译|出图)\S?\S?失败|无法(?:加载|生成|启动|出图)|闪退|FATAL EXCEPTION|Fatal signal|Abort message|Process: \S+, PID: '
    example: 'Failed to create engine'
  # ONNX Runtime and others also say "fall back" of single nodes, which is normal.
  - cause: backend-fallback
    counts: always
    pattern: '(?i)\bf(?:all(?:ing|s|en)?|ell)[\s-]?back (?:to|on) (?:the |using )?(?:cpu|xnnpack)(?:\b|ExecutionProvider)|Falling back to \[.CPUExecutionProvider|(?:NPU|GPU|OpenCL|Vulkan|NNAPI|Neuron).*(?:using|use|switching to) (?:the )?CPU instead|(?:回退|回落|降级|退回)(?:到|至|为)?\s*CPU'
    unless: '(?i)\b(?:node|op|operator|operation|layer|tensor|kernel)s?\b|\b(?:no|never|without|not|may|might|can|if|allow\w*|enabl\w+|disabl\w+) f\w+[\s-]?back|back to \w+\s*[:=]?\s*(?:false|0|no|off|disabled)\b|sampl|text.?encoder|tokeni[sz]er|\bclip\b|算子|未回退|不回退|[?]|吗|会不会|是不是|是否|希望|建议|\bplease\b|\bwould\b|\bmaybe\b'
    says: 'the runtime fell back to the CPU'
    example: 'NPU refused, falling back to CPU'
  - cause: corrupt-asset
    pattern: '(?i)\b(?:sha-?256|sha-?1|md5|checksum|crc|hash) (?:check |verification )?(?:mismatch|failed|does not match)|\bmodel(?: file)? (?:is |may be )?(?:corrupt|truncated|incomplete)|(?:模型|文件)\S?\S?(?:已损坏|损坏|不完整|校验失败)'
    unless: '(?i)\b(?:dex|oat|vdex|odex|profile|shader|BlobCache|ClassLoaderContext|cache)\b|base\.apk|[?]|吗|会不会|是不是|是否|希望|建议|\bplease\b|\bwould\b|\bmaybe\b'
    says: 'the app found a damaged file'
    example: 'SHA-256 mismatch for unet.bin'
  - cause: out-of-memory
    counts: if-last
    pattern: '(?i)\b(?:not enough|insufficient) (?:free |device |GPU )?(?:memory|RAM)\b|内存不足'
    unless: '(?i)[?]|吗|会不会|是不是|是否|希望|建议|\bplease\b|\bwould\b|\bmaybe\b'
    says: 'the app says that it has too little memory'
    example: '加载失败：内存不足'
  - cause: missing-asset
    counts: if-last
    pattern: '\.(?:tflite|litertlm|task|onnx|mnn|pte|dla|gguf|safetensors)\b.*(?:ENOENT|No such file|File doesn''t exist)|(?:Can''t open file:|Could not open '')\S*\.(?:mnn|tflite)\b'
    unless: '/(?:vendor|odm|system)/|(?i:cache)'
    says: 'a file of the model is not there'
    fix: Check that the download is whole before the load.
    example: 'FileNotFoundException: /data/x/unet.mnn: open failed: ENOENT (No such file or directory)'
