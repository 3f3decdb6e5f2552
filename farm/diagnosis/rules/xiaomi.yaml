# MIUI and HyperOS. They force-stop an app above 6 GB of PSS, and Android records a user's request.
sources:
  - Exit records and logs quoted in the notes of three public projects, from Redmi and POCO phones.
  - https://github.com/kooritea/fcmfix/issues/241
rules:
  - cause: out-of-memory
    about: named
    exit_record: 'too many pss'
    pattern: 'used too many pss'
    details:
      - 'Killing (?P<pid>\d+):(?P<process>[^/\s]+)/(?P<uid>\w+)'
      - '(?:[Ss]top|stopping) (?P<process>[\w.]+\.\w+)'
    says: 'HyperOS stopped {who} for passing its limit on an app''s memory'
    fix: Keep the app's PSS under 6 GB. Free memory on the phone does not help.
    example: 'stop com.app due to used too many pss resource, pss used: 8524200kb'
  - cause: frozen
    about: named
    routine: true
    pattern: '\bFZ uid\s*=\s*(?P<uid>\d+)'
    says: 'the phone froze {who}'
    example: 'FZ uid = 10020 reason =tobg success !'
  - clears: [frozen]
    about: named
    pattern: '\bTHAW uid\s*=\s*(?P<uid>\d+)'
    example: 'THAW uid = 10020'
