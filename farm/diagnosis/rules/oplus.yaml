# ColorOS, on OPPO, OnePlus and realme. It freezes a whole uid soon after the app leaves the screen.
sources:
  - https://github.com/jossephus/chuchu/issues/100
rules:
  - cause: frozen
    about: named
    routine: true
    pattern: '\bfreeze uid\s*[:=]\s*(?P<uid>\d+)(?: (?:pkg:\s*)?(?P<process>\w+\.[\w.]+))?'
    says: 'the phone froze {who}'
    example: 'freeze uid: 10020 com.app pids: [51] scene: LcdOn'
  - clears: [frozen]
    about: named
    pattern: '\bunfreeze uid\s*[:=]\s*(?P<uid>\d+)'
    example: 'unfreeze uid: 10020 com.app'
  # A thaw does not bring the sockets back.
  - cause: frozen
    about: named
    pattern: 'destroyAllSocketForUid:\s*(?P<uid>\d+)'
    near: '\bfreeze uid\s*[:=]\s*{uid}\b'
    earlier: ['\bfreeze uid\s*[:=]\s*{uid} (?:pkg:\s*)?(?P<process>\w+\.[\w.]+)']
    any_writer: true
    says: 'the phone froze {who} and closed its sockets'
    example: "freeze uid: 10020\ndestroyAllSocketForUid:10020"
  - cause: app-died
    about: named
    symptom: true
    pattern: 'Killing (?P<pid>\d+):(?P<process>[^/\s]+)/(?P<uid>\w+) \(adj (?:0|50|100|200)\): o-kill'
    says: 'ColorOS killed {who}, and does not say why'
    fix: Lock the app in Recents, and allow its background activity.
    example: 'Killing 51:com.app/u0a20 (adj 0): o-kill(40)'
  - means: gap
    pattern: 'LOGS OVER PROC QUOTA'
    says: 'ColorOS dropped lines above its quota'
    example: '==LOGS OVER PROC QUOTA(300), rows(12) DROPPED=='
