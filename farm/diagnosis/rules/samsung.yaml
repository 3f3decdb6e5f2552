# One UI. Its Heimdall service kills an app above 6 GB.
sources:
  - HeimdallTriggerManager, in One UI's services.jar.
  - Logs quoted in a public project's notes, from a Galaxy S24+ and an S25 Ultra.
rules:
  - cause: out-of-memory
    about: named
    exit_record: '(?i)heimdall|Trigger \w+ kill'
    pattern: 'Trigger \w+ kill after GC|(?i:kill\w* by Heimdall|Killing \d+:.*Heimdall)'
    details: &victim
      - 'Killing (?P<pid>\d+):(?P<process>[^/\s]+)/(?P<uid>\w+)'
      - '\b(?P<process>[a-z]\w*(?:\.[a-zA-Z]\w*)+(?::\w+)?)'
    says: 'One UI killed {who} for passing its limit on an app''s memory'
    fix: &fix Keep the app's memory under 6 GB. Free memory on the phone does not help.
    example: 'Trigger Global kill after GC. (Usage=7340032KB Threshold=6291456KB) com.app'
  # Heimdall measures again after a garbage collection, and may then let the app live.
  - cause: out-of-memory
    about: named
    counts: unless-recovered
    pattern: 'Trigger \w+ kill before GC'
    details: *victim
    says: '{who} passed One UI''s limit on an app''s memory'
    fix: *fix
    example: 'Trigger Global kill before GC. (Usage=7340032KB Threshold=6291456KB) com.app'
