# Android itself: kills, crashes, hangs, freezes and restarts.
sources:
  - https://github.com/LineageOS/android_system_memory_lmkd/blob/f0efa130377e/lmkd.cpp
  - https://source.android.com/docs/core/perf/memory-limiter
  - https://github.com/nxp-imx-android/aosp_platform_frameworks_base/blob/1845d0dbea21/services/core/java/com/android/server/am/MemoryLimiter.java
  - https://github.com/getsentry/sentry-java/issues/5908
  - https://github.com/termux/termux-app/issues/2366
  - https://github.com/alibaba/MNN/issues/3571
  - https://github.com/google-ai-edge/gallery/pull/893
  - https://github.com/bmax121/KernelPatch/issues/227
  - https://github.com/flutter/flutter/issues/161070
  - https://github.com/GrapheneOS/os-issue-tracker/issues/2664
rules:
  - means: started
    about: named
    pattern: 'Start proc (?P<pid>\d+):(?P<process>[^/\s]+)/(?P<uid>\w+)(?:.* for (?P<front>(?:[a-z]+-)*activity))?'
    example: 'Start proc 51:com.app/u0a20 for next-top-activity'
  - means: seen
    about: named
    pattern:
      - 'Process (?P<process>[\w.:]+) \(pid (?P<pid>\d+)\) has died:?(?: fg\s+(?P<front>TOP))?'
      - 'Killing (?P<pid2>\d+):(?P<process2>[\w.:]+)/'
    example: 'Process com.app (pid 51) has died: cch CRE'
  - means: installed
    about: named
    pattern: 'Force stopping (?P<process>[\w.]+) appid=\d+ user=\S+ (?:installPackageLI|deletePackage)'
    example: 'Force stopping com.app appid=10020 user=-1: installPackageLI'
  - means: quit
    pattern: 'System\.exit called, status: 0'
    example: 'System.exit called, status: 0'

  # Memory. A process above adj 200 is in the background, where such kills happen all day.
  - cause: out-of-memory
    about: named
    pattern: '(?:Kill|Killing|Reclaim) ''(?P<process>[^'']+)'' \((?P<pid>\d+)\)(?: \(tgid \d+\))?,(?: uid (?P<uid>\d+),)? (?:oom_score_|oom_)?adj (?:-\d+|1?\d?\d|200)\b'
    says: '{who} was killed to free memory'
    example: "Kill 'com.app' (51), uid 10020, oom_score_adj 0 to free 9kB rss"
  - cause: out-of-memory
    about: named
    routine: true
    pattern: '(?:Kill|Killing|Reclaim) ''(?P<process>[^'']+)'' \((?P<pid>\d+)\)(?: \(tgid \d+\))?,(?: uid (?P<uid>\d+),)? (?:oom_score_|oom_)?adj (?:20[1-9]|2[1-9]\d|[3-9]\d\d|1000)\b'
    says: '{who} was killed in the background to free memory'
    example: "Kill 'com.app' (51), uid 10020, oom_score_adj 900 to free 9kB rss"
  - cause: out-of-memory
    about: named
    pattern: '[Oo]ut of memory: Kill(?:ed)? process (?P<pid>\d+) \((?P<process>[^)]+)\)'
    says: 'the kernel killed {who} to free memory'
    example: 'Out of memory: Killed process 51 (com.app)'
  - cause: out-of-memory
    about: named
    exit_record: 'MemoryLimiter'
    pattern: 'MemoryLimiter:\s*(?:Anon|Swap|Mem)\w*|Killing \d+:.*(?i:memory\s*limit)|MemoryLimiter.*\b[Kk]ill(?:ing|ed)\b'
    details:
      - &killed 'Killing (?P<pid>\d+):(?P<process>[^/\s]+)/(?P<uid>\w+)'
      - '\b(?P<process>[a-z]\w*(?:\.\w+){2,}(?::\w+)?)'
    says: 'Android''s memory limiter killed {who}'
    fix: &limiter Keep the app under the limit that `adb shell am memory-limiter status` shows.
    example: 'Killing 51:com.app/u0a20 (adj 0): MemoryLimiter:AnonSwap'
  # The limiter kills 30 s after `anon+swap`. Its other limits only slow the app down.
  - cause: out-of-memory
    about: named
    pattern: 'onLimitExceeded: pid=(?P<pid>\d+) uid=(?P<uid>\d+) type=(?i:\S*anon)'
    details: &limited ['\bpkg=(?P<process>\w+\.[\w.]+)']
    says: '{who} passed the limit of Android''s memory limiter'
    fix: *limiter
    example: 'onLimitExceeded: pid=51 uid=10020 type=anon+swap memHigh=1 swapHigh=1 pkg=com.app'
  - cause: out-of-memory
    about: named
    counts: unless-recovered
    pattern: 'onLimitExceeded: pid=(?P<pid>\d+) uid=(?P<uid>\d+)'
    details: *limited
    near: '\(pid {pid}\) has died:? (?:fg|fore)|Killing {pid}:\S+ \(adj 0\)'
    says: '{who} passed the limit of Android''s memory limiter, and then died'
    fix: *limiter
    example: "onLimitExceeded: pid=51 uid=10020 type=memory.high\nProcess com.app (pid 51) has died: fg TOP"
  # Vendors give their own reasons. These words are the ones that they share.
  - cause: out-of-memory
    about: named
    pattern: 'Killing \d+:\S+ \(adj (?:-\d+|1?\d?\d|200)\):.*(?i:\b(?:pss|rss|oom|lmk|mem)\b|memory|mem_?leak|low_?mem)'
    details: [*killed]
    says: 'the system killed {who} for its use of memory'
    example: 'Killing 51:com.app/u0a20 (adj 0): abnormal memory use'
  - cause: out-of-memory
    common: true
    counts: if-last
    pattern: 'java\.lang\.OutOfMemoryError|\b[mc]alloc\(\d+\) failed|Exhausted heap space|Throwing OutOfMemoryError|std::bad_alloc|Scudo (?:ERROR: (?:out of memory|internal map failure)|OOM: .*(?:failed|larger))|mmap.* failed.*(?:Out of memory|ENOMEM|Cannot allocate memory)'
    says: 'an allocation failed'
    example: 'Scudo ERROR: internal map failure (error desc=Out of memory)'
  # An exit record in an app's own words.
  - cause: out-of-memory
    common: true
    pattern: '(?i:reason)\W+(?:\d+\W+)?(?:REASON_)?LOW_MEMORY'
    unless: '(?i)importance\W+(?:[3-9]\d\d|1000|\w*(?:cached|background))|trim'
    says: 'Android recorded a kill for memory'
    example: 'last exit reason: REASON_LOW_MEMORY'

  # Crashes. The name in libc's line is cut to 15 characters, and a tombstone has all of it.
  - cause: native-crash
    about: named
    pattern: 'pid: (?P<pid>\d+),(?: ppid: (?P<parent>\d+),)? tid.*?>>> (?P<process>[^<>]+) <<<'
    unless: 'system_server'
    details: ['\bsignal \d+ \((?P<what>SIG\w+)\)', '\buid: (?P<uid>\d+)$']
    # A dump that someone asked for, as after an ANR, carries the debugger's signal.
    unless_details: 'signal \d+ \(<|signal 3 \(SIGQUIT'
    shows: &frames '\bsignal \d+ \(SIG|Abort message:|#\d+ pc '
    says: '{who} died by {what|a signal}'
    example: 'pid: 51, tid: 52, name: t  >>> com.app <<<'
  - cause: native-crash
    about: named
    pattern: 'Fatal signal \d+(?: \((?P<what>\w+)\)|:)'
    unless_details: '\(system_server\)'
    details: ['\bpid (?P<pid>\d+) \((?P<process>[^)]*)\)']
    says: '{who} died by {what}'
    example: 'Fatal signal 11 (SIGSEGV), code 1, fault addr 0x0 in tid 52 (t), pid 51 (com.app)'
  - cause: native-crash
    about: named
    pattern: '\bsignal:? \d+ \((?P<what>SIG(?:SEGV|ABRT|BUS|ILL|FPE|TRAP|SYS))\)|\b(?P<what2>SIGSEGV|SIGABRT|SIGBUS|SIGILL|SIGTRAP)(?:\s*\(?(?:SEGV_|SI_|BUS_|ILL_|TRAP_)|:? 0x0|: (?:Segfault|Abort))|Abort message: |\*+ Crash dump: \*|^Crashed: '
    unless_near: &has_header '>>> .* <<<|Fatal signal|sysTid=|native: #|signal \d+ \(<|CallStack'
    earlier: &crashed ['(?:Cmdline|[Pp]rocess(?:\sName)?): ''?(?P<process>[\w.:/~=-]+)']
    shows: *frames
    says: '{who} died by {what|a signal}'
    example: 'signal 6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------'
  # A backtrace alone. Running programs print theirs too, below the levels of an error.
  - cause: native-crash
    about: named
    pattern: &frame '#\d{1,3} pc (?:0x)?[0-9a-f]{3}|\.apk!lib\S+\.so \(offset '
    unless: '(?:^|\s)[VDW](?:/\S|  | \S+\s*:)|(?:^|\s)[IE][/ ](?:[^ACD\s]|Ca|A[^n])'
    unless_near: [*has_header, '\bsignal:? \d+ \(SIG|\btid=\d+ [A-Z]|\bANR\b']
    unless_before: *frame
    earlier: *crashed
    shows: *frames
    says: '{who} died in native code'
    example: '#00 pc 0000000000051a20  /data/app/x/lib/arm64/libpaint.so'
  - cause: native-crash
    about: named
    pattern: 'Process (?P<pid>\d+) exited due to signal (?:[4678]|11) \((?P<what>[^)]+)\)'
    says: '{who} died by a signal: {what}'
    example: 'Process 51 exited due to signal 11 (Segmentation fault)'
  - cause: native-crash
    pattern:
      - '^(?:\[\d+\]\s*\+? (?:\d+ )?|\S+: line \d+: \d+ )?(?:[Ss]egmentation fault|[Ii]llegal (?:hardware )?instruction|Bus error|Aborted|段错误|已放弃|非法指令)(?:\s*\(.*\))?(?:\s+[.$/A-Z].*)?\s*$'
      - 'terminating (?:with|due to) uncaught exception|terminate called after throwing'
      - 'terminated by signal SIG(?:SEGV|ABRT|BUS|ILL)|(?i:exit(?:ed with)?(?: exit)? (?:code|status)\W+(?:132|134|135|139)\b)'
      - 'JNI DETECTED ERROR IN APPLICATION|\] Runtime aborting\.\.\.|^FORTIFY: |stack corruption detected|Scudo ERROR: |Check failure stack trace'
      # Fatal lines of glog and Abseil, and of ExecuTorch.
      - '\bF\d{4,8} \d\d:\d\d:[\d.]+ \d+ \S+:\d+\]|In function \w+\(\), assert failed'
    counts: always
    says: 'the program died in native code'
    example: 'Segmentation fault'
  - cause: java-crash
    about: named
    pattern: 'FATAL EXCEPTION:|Fatal Exception:|^Exception in thread "'
    details: &java
      - '[Pp]rocess: (?P<process>[^\s,]+), PID: (?P<pid>\d+)'
      - '\b(?P<what>(?:[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error)\b(?::.*)?)'
    unless_details: 'DeadSystem'
    shows: &stack '(?:Exception|Error)(?::|$)|^\s*at '
    says: '{who} died of {what|an uncaught exception}'
    example: 'FATAL EXCEPTION: main'
  - cause: java-crash
    about: named
    pattern: 'Process: [^\s,]+, PID: \d+'
    details: *java
    unless_details: 'DeadSystem'
    unless_near: 'FATAL EXCEPTION:|StrictMode'
    shows: *stack
    says: '{who} died of {what|an uncaught exception}'
    example: 'Process: com.app, PID: 51'
  # The forms of the Play console and of vendors' crash dialogs, and a stack with its head cut off.
  - cause: java-crash
    about: named
    pattern: '^(?:Exception |Caused by: )?(?P<what>(?:[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error)\b.*)'
    near: '^Exception (?:\w+\.)+\w|^type: crash|AndroidRuntime\W'
    unless_near: 'FATAL EXCEPTION|Fatal Exception|, PID: \d|DeadSystem|at com\.android\.server'
    unless: '\b(?:[VDIW][/ ]|System\.err)'
    earlier: ['^[Pp]rocess: (?P<process>[\w.:]+)']
    says: '{who} died of {what}'
    example: 'Exception java.lang.IllegalStateException: no model'
  # Apps also print exceptions that they caught, so a stack alone counts only outside a log.
  - cause: java-crash
    about: named
    symptom: true
    counts: unless-recovered
    pattern: '^(?:Caused by:? )?(?P<what>(?:[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error)\b.*)'
    unless: '(?:ClassNotFound|NoSuch\w+)Exception: (?:com\.(?:mediatek|oplus|color|miui|xiaomi|vivo|samsung|huawei)|android|miui)\.'
    near: '^\s*at [\w$.<>-]+\s*\('
    unless_near: '(?:^|\s)[VDIWEFA](?:/\S|  | \S+\s*:)|FATAL EXCEPTION|, PID: \d|DeadSystem|at com\.android\.server|INSTRUMENTATION_|Non-fatal|System\.err|StrictMode'
    says: 'a stack with no header ends in {what}'
    example: "java.lang.IllegalStateException: no model\n  at com.app.Loader.open(Loader.kt:3)"
  - cause: java-crash
    about: named
    pattern: '^\[(?P<pid>\d+),\d+,(?P<process>[\w.:]+),-?\d+,(?P<what>(?:[a-z]\w*\.)+\w+(?:Exception|Error)),'
    near: 'am_crash'
    unless: 'DeadSystem'
    says: '{who} died of {what}'
    example: 'I am_crash: [51,0,com.app,1,java.lang.IllegalStateException,no model,A.kt,3]'
  - cause: anr
    about: named
    pattern: '\bANR in (?P<process>[\w.:]+)'
    details: ['\bPID: (?P<pid>\d+)']
    unless_details: 'Frozen: true'
    says: '{who} stopped responding'
    example: 'ANR in com.app (com.app/.Main)'
  - cause: anr
    about: named
    pattern: '^\[\d+,(?P<pid>\d+),(?P<process>[\w.:]+),-?\d+,'
    near: 'am_anr\s*(?:\(\s*\d+\))?: '
    unless: 'am_(?:[b-z]|a[^n])|wm_'
    says: '{who} stopped responding'
    example: 'I am_anr: [0,51,com.app,1,Input dispatching timed out]'
  - cause: anr
    about: named
    pattern: '^(?:Subject: |Reason: )?Input dispatching timed out|ApplicationNotResponding: '
    unless_near: '\bANR in |Frozen: true'
    says: '{who} stopped responding'
    example: 'Input dispatching timed out (Waited 5001ms for MotionEvent)'

  # Deaths with no reason given.
  - cause: app-died
    about: named
    counts: unless-recovered
    unless: ':(?:logcat|top|ping)/'
    pattern: 'Killing PhantomProcessRecord\s*\{\w+ (?P<pid>\d+):(?P<parent>\d+):(?P<what>[^/]*)/(?P<uid>\w+)\}'
    says: 'Android killed the app''s child process {what}, as a phantom process'
    fix: Run the model inside the app's own process, in a foreground service.
    example: 'Killing PhantomProcessRecord {4c 52:51:libserver.so/u0a20}: Trimming phantom processes'
  - cause: app-died
    about: named
    symptom: true
    pattern: 'Process (?P<process>\S+) \(pid (?P<pid>\d+)\) has died:? (?:fg|fore|vis|prcp)\s*(?:\+\s*\d+\s*)?(?:TOP|FGS)\b'
    unless: &helper 'sandboxed_process|:\w*(?:push|Push|channel|daemon)'
    says: '{who} died in the foreground, and nothing says why'
    fix: &exit_info Ask for `adb shell dumpsys activity exit-info PACKAGE`. It may be a kill for memory.
    example: 'Process com.app (pid 51) has died: fg  TOP'
  - cause: app-died
    about: named
    symptom: true
    pattern: 'Force removing ActivityRecord\{\w+ u\d+ (?P<process>[\w.]+)/.*app died, no saved state'
    unless_near: '(?:Force stopping |Killing \d+:){process}[ /]|{process} \(pid \d+\) has died'
    says: '{who} died on the screen, and nothing says why'
    fix: *exit_info
    example: 'Force removing ActivityRecord{1 u0 com.app/.Main t2}: app died, no saved state'
  - cause: app-died
    about: named
    symptom: true
    pattern: '^\[\d+,(?P<pid>\d+),(?P<process>[\w.:]+),0,2\]'
    near: 'am_proc_died'
    unless: *helper
    unless_near: 'am_kill.*\[\d+,{pid},'
    says: '{who} died in the foreground, and nothing says why'
    fix: *exit_info
    example: 'I am_proc_died: [0,51,com.app,0,2]'
  # Android does both after a Java crash.
  - cause: app-died
    about: named
    symptom: true
    pattern: 'Sending signal\. PID: (?P<pid>\d+) SIG: 9'
    near: 'Force finishing activity'
    earlier: ['Force finishing activity (?P<process>[\w.]+)/']
    any_writer: true
    says: '{who} ended as after a crash, but the crash is not in this text'
    fix: Ask for `adb logcat -b crash -d`.
    example: "Force finishing activity com.app/.Main\nSending signal. PID: 51 SIG: 9"
  - cause: app-died
    symptom: true
    counts: always
    pattern: '^(?:\[\d+\]\s*\+? (?:\d+ )?|\S+: line \d+: \d+ )?(?:[Kk]illed|已杀死)(?:\s+\./.*)?\s*$|\[Process completed \(signal 9\)|terminated by signal SIGKILL|(?i:exit(?:ed with)?(?: exit)? (?:code|status)\W+137)\b'
    says: 'a child process was killed, and nothing says why'
    fix: Android kills child processes for memory, for CPU use in the background, and above 32.
    example: 'Backend process exited with code: 137'

  # Android's own freezer works all day, so only a main process that stayed frozen counts.
  - cause: frozen
    about: named
    routine: true
    pattern: '\b(?:freezing|froze) (?P<pid>\d+) (?P<process>[\w.]+)(?:\s|$)'
    says: 'Android froze {who} in the background'
    example: 'freezing 51 com.app'
  - clears: [frozen]
    about: named
    pattern: '\bunfroze (?P<pid>\d+) (?P<process>[\w.]+)'
    example: 'sync unfroze 51 com.app'
  - cause: frozen
    about: named
    pattern: '\bANR in (?P<process>[\w.:]+)'
    details: ['\bPID: (?P<pid>\d+)']
    near: 'Frozen: true'
    says: '{who} did not respond while frozen'
    example: "ANR in com.app\nFrozen: true"

  - cause: phone-rebooted
    about: phone
    counts: always
    pattern: 'FATAL EXCEPTION IN SYSTEM PROCESS|WATCHDOG KILLING SYSTEM PROCESS|\*\*\* GOODBYE!|>>> system_server <<<|Fatal signal(?s:.*)\(system_server\)|^pid \d+ \(system_server\)|DeadSystem(?:Runtime)?Exception|Exit zygote because system.server|service ''activity'' died|system_server_(?:crash|watchdog|native_crash)\b.*(?:bytes|\(text)'
    says: 'system_server died, so Android restarted'
    example: '*** FATAL EXCEPTION IN SYSTEM PROCESS: main'
  - cause: phone-rebooted
    about: phone
    counts: always
    pattern: 'Kernel panic - not syncing|Watchdog detected hard LOCKUP|kernel BUG at |Internal error: Oops|Unable to handle kernel (?:NULL|paging)|(?i:(?:boot[._\s]?reason|重启原因)\W[\w\s\[\]:=-]*?(?:kernel.panic|watchdog|\bwdt\b|\bhwt\b))'
    unless: 'history|reason\.last|last_?boot'
    says: 'the kernel stopped, and the phone rebooted'
    example: 'Kernel panic - not syncing: System is deadlocked on memory'
  - cause: out-of-memory
    about: phone
    counts: always
    pattern: 'Kernel panic - not syncing: (?:System is deadlocked on memory|Out of memory)'
    says: 'the kernel had no memory left'
    example: 'Kernel panic - not syncing: System is deadlocked on memory'

  - means: gap
    about: phone
    pattern: '\buid=\d+.* expire \d+ lines?|read: unexpected EOF!'
    says: 'logd dropped lines'
    example: 'uid=10020(com.app) expire 40 lines'
