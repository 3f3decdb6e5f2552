# One UI. Its Heimdall service kills an app above 6 GB.
sources:
  - Logs quoted in a public project's notes, from a Galaxy S24+ and an S25 Ultra.
rules:
  - cause: out-of-memory
    about: named
    exit_record: true
    pattern: 'Trigger (?:Global|Specific|\w+) kill.*(?:Usage|Threshold)|(?i:kill\w* by Heimdall|Heimdall\W+\w*\W*kill)'
    details:
      - 'Killing (?P<pid>\d+):(?P<process>[^/\s]+)/(?P<uid>\w+)'
      - '\b(?P<process>[a-z]\w*(?:\.[a-zA-Z]\w*)+(?::\w+)?)'
    says: 'One UI killed {who} for passing its limit on an app''s memory'
    fix: Keep the app's memory under 6 GB. Free memory on the phone does not help.
    example: 'Trigger Global kill before GC. (Usage=7340032KB Threshold=6291456KB) com.app'
