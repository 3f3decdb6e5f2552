# MNN. Its backend 0 is the CPU. A missing or invalid kernel cache is normal on a first run.
sources:
  - https://github.com/alibaba/MNN/issues/4236
  - https://github.com/alibaba/MNN/issues/3685
  - https://github.com/alibaba/MNN/issues/1751
  - https://github.com/alibaba/MNN/issues/2945
  - https://github.com/alibaba/MNN/issues/3248
rules:
  - cause: backend-fallback
    counts: always
    pattern: 'Can''t Find type=(?P<what>\d+) backend, use 0 instead|Create Runtime [Ff]ailed.*(?:type =|creator for) (?P<what2>[1-9]\d*)|backend don''t Support Low Power, use 0 instead|OpenCL init error\s*, (?:fall|call)back'
    says: 'MNN could not start its backend {what|for the GPU}, and used the CPU'
    fix: For OpenCL (3), declare libOpenCL.so in `<uses-native-library>`, and ship MNN's OpenCL backend.
    example: "Can't Find type=3 backend, use 0 instead"
  # -1001 means that there is no OpenCL at all, and MNN goes on without it.
  - cause: gpu-failed
    pattern: 'Build program failed|Error for create pipeline|Program build log:.*error|CL ERROR CODE : -(?:[1235789]|[1-7]\d)\b'
    says: 'the GPU could not build or run a kernel'
    example: 'Build program failed, err:-11 !'
  - cause: out-of-memory
    pattern: 'CL ERROR CODE : -[46]\b|Alloc (?:Buffer|Image)\b.*error|Alloc buffer error for cpu backend'
    says: 'MNN could not allocate memory'
    example: 'CL ERROR CODE : -4, info:run3d'
  - cause: corrupt-asset
    pattern: 'Invalidate buffer to create|Invalid Model, the \d+ op is empty|Model has no oplist'
    says: 'the model''s file is not a whole model'
    example: 'Invalidate buffer to create MNN Module'
  - cause: compile-failed
    counts: if-last
    symptom: true
    pattern: 'Compute Shape Error for|Create Session [Ff]ailed|Invalide Session'
    says: 'MNN could not build a graph'
    example: 'Compute Shape Error for /conv_in/Conv_output_0'
  - cause: generate-failed
    symptom: true
    pattern: 'Can''t run session because not resized'
    says: 'MNN could not run a graph'
    example: "Can't run session because not resized"

facts:
  graph:
    - pattern: 'Can''t Find type=\d+ backend, use 0 instead'
      device: cpu
  phase:
    - '^(?P<name>\w+), \d+, cost time: (?P<ms>[0-9.]+) ms'
  progress:
    - '^Progress: (?P<percent>\d+)%'
