# Android's linker and SELinux. Healthy apps try libraries that are not there, and are denied
# properties and files all day, so most of these lines count only beside a failure.
sources:
  - https://developer.android.com/guide/topics/manifest/uses-native-library-element
  - https://github.com/polarofficial/polar-ble-sdk/issues/408
  - https://github.com/google-ai-edge/LiteRT-LM/issues/2211
  - https://github.com/ReactVision/viro/issues/491
  - https://github.com/nnstreamer/nnstreamer/issues/2755
  - https://github.com/tensorflow/tensorflow/issues/48001
  - https://github.com/superLin006/sherpa-onnx-2025-1217/blob/1c3579d8bee7/MTK_SenseVoice_NPU_Integration_Guide.md
rules:
  - cause: undeclared-library
    counts: if-last
    pattern: 'library "(?:[^"]*/)?(?P<library>(?:[^"/]*(?:neuron|[_.-]apu|\.mtk\.)|libapu)[^"/]*)"(?s:.*?) is not accessible for the namespace'
    says: 'the linker would not let the app open {library}'
    example: 'library "/x/libneuronusdk_adapter.mtk.so" is not accessible for the namespace "clns-4"'
  - cause: undeclared-library
    counts: if-failed
    pattern: 'library "(?:[^"]*/)?(?P<library>lib(?:OpenCL|GLES_mali|cdsprpc)[^"/]*)"(?: not found|(?s:.*?) is not accessible for the namespace)'
    says: 'the app could not open {library}, which is hidden unless the manifest declares it'
    example: "dlopen failed: library \"libOpenCL.so\" not found\nFailed to create engine"
  - cause: undeclared-library
    counts: if-last
    pattern:
      - '(?:UnsatisfiedLinkError|CANNOT LINK|Failed to load dynamic library).*"(?P<library>libOpenCL.so)" not found'
      - '"(?P<library2>libOpenCL.so)" not found: needed by /data/'
    says: 'the app is linked to {library}, which is hidden unless the manifest declares it'
    example: 'dlopen failed: library "libOpenCL.so" not found: needed by /data/app/x/libpaint.so'
  - cause: library-not-loadable
    pattern: 'program alignment \(\d+\) cannot be smaller than system page size'
    says: 'a library is not aligned for this phone''s 16 KB pages'
    fix: Link every library with `-Wl,-z,max-page-size=16384`, prebuilt ones too.
    example: '"libpaint.so" program alignment (4096) cannot be smaller than system page size (16384)'
  - cause: library-not-loadable
    pattern: 'CANNOT LINK EXECUTABLE|error while loading shared libraries'
    unless: 'EXECUTABLE "/(?:system|vendor|odm|apex)|libneuron|"libOpenCL.so" not found'
    says: 'the linker could not start the program'
    example: 'CANNOT LINK EXECUTABLE "./sd": library "libomp.so" not found'
  - cause: library-not-loadable
    counts: if-last
    pattern:
      - '\.so" (?:is (?:32|64)-bit instead of|is for EM_|is too small to be an ELF)'
      - '\.so" has (?:bad ELF magic|unexpected e_|text relocations|invalid shdr|unsupported e_)'
      - 'empty/missing DT_HASH|dlopen failed: (?:file offset for the library|couldn''t map|unknown reloc type)'
    unless: &optional
      # Other rules know these.
      - 'libneuron|libapu|Dispatch|CompilerPlugin|libOpenCL'
      # Runtimes try these, and go on without them.
      - 'Sampler\.so|Accelerator\.so|libvndksupport|jni_gms_client|jni_stable|libcdsprpc'
      # Vendors' frameworks try these in every app.
      - '(?i:\blib_?(?:magt|penguin|miui|migui|oplus|color|sched|perf|power|ged\b|gpud|dolphin|qti|meow|forcedark|mbrain|vivo|smartpower|boost|gralloc|hwui|iaware|mtk|tran[_s]|game))'
    says: 'the linker refused a library'
    example: 'dlopen failed: "/data/app/x/libpaint.so" is 32-bit instead of 64-bit'
  - cause: library-not-loadable
    counts: if-last
    pattern:
      - 'UnsatisfiedLinkError|DllNotFoundException|SoLoaderDSONotFoundError|MissingLibraryException'
      - 'Failed to load (?:dynamic library|native TensorFlow Lite methods)|couldn''t find (?:DSO to load|"lib)'
    unless: *optional
    says: 'a native library did not load'
    example: 'java.lang.UnsatisfiedLinkError: dlopen failed: library "libpaint_jni.so" not found'
  - cause: library-not-loadable
    counts: if-last
    pattern: 'dlopen failed: cannot locate symbol'
    unless: *optional
    unless_near: 'Sampler\.so'
    says: 'a native library needs a function that is not there'
    example: 'dlopen failed: cannot locate symbol "__kmpc_fork_call" referenced by "libpaint.so"'
  - cause: library-not-loadable
    counts: if-last
    pattern: 'dlopen failed: library "[^"]+" not found: needed by /data/|dlopen failed: library "lib(?:c\+\+_shared|omp|MNN\w*|onnxruntime\w*|LiteRt|executorch\w*|tensorflowlite\w*|\w+[_-]jni)\.so" not found'
    unless: *optional
    says: 'a native library, or one that it needs, is missing'
    example: 'dlopen failed: library "libc++_shared.so" not found: needed by /data/app/x/libpaint.so'
  - cause: library-not-loadable
    counts: if-failed
    symptom: true
    pattern: 'dlopen failed: library "'
    unless: *optional
    says: 'a native library did not load'
    example: "dlopen failed: library \"libpaint.so\" not found\nFailed to load the model"
  # A runtime that works has been linked.
  - clears: [library-not-loadable]
    pattern: 'llama_model_loader: loaded meta data|load(?:ing|ed) (?:diffusion )?model from .*\.(?:gguf|safetensors)|Replacing \d+(?: out of \d+)? node\(s\) with delegate'
    unless: '(?i)fail|error'
    example: 'llama_model_loader: loaded meta data with 24 key-value pairs'

  - cause: access-denied
    about: phone
    counts: if-last
    pattern: 'avc: denied .*\.(?:tflite|litertlm|task|onnx|ort|mnn|pte|dla|gguf|safetensors)"|avc: denied .*scontext=u:r:\w*neuralnetworks.*tcontext=u:object_r:(?:sdcardfs|fuse|media_rw|\w*app_data|shell_data)|avc: denied (?s:.*)untrusted_app(?s:.*)apusys_device|avc: denied .*name="apusys"'
    unless: 'permissive=1|\{ (?:getattr|ioctl|lock) \}'
    says: 'SELinux denied the model''s file or the NPU''s device'
    example: 'avc: denied { read } for path="/sdcard/vae.tflite" scontext=u:r:hal_neuralnetworks_default:s0'
  - cause: access-denied
    about: phone
    counts: if-failed
    pattern: 'avc: denied \{ execute(?:_no_trans)? \}.*app_data_file|avc: denied \{ (?:find|call) \}.*(?:apuware|neuron|neuropilot|neuralnetworks).*untrusted_app|avc: denied .*untrusted_app.*object_r:(?:apu|mdla|vpu)\w*_device'
    unless: 'permissive=1'
    says: 'SELinux denied the app a program or the NPU''s service'
    example: "avc: denied { execute_no_trans } for tcontext=u:object_r:app_data_file:s0\nFailed to start the backend"
  - cause: access-denied
    common: true
    pattern: '\.(?:tflite|litertlm|task|onnx|ort|mnn|pte|dla|gguf|safetensors|bin)\b.*(?:EACCES|EPERM|Permission denied|PERMISSION_DENIED)|(?:Permission denied|PERMISSION_DENIED).*\.(?:tflite|litertlm|task|onnx|mnn|pte|dla|gguf)\b|Cannot run program .*error=13|Load model .* failed.*system error number 13|(?i:\bmodels?\b).*open failed\W+E(?:ACCES|PERM)|can''t execute: Permission denied|sh: \./\S+: Permission denied'
    unless: '/(?:vendor|odm|system|sys|proc)/'
    says: 'the app may not open the model''s file or run its program'
    example: 'FileNotFoundException: /sdcard/unet.onnx: open failed: EACCES (Permission denied)'
