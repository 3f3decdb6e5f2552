# Tests every build, and every night from a pipeline schedule, on self-hosted shell runners.
# Copy it to .gitlab-ci.yml. Tag the runners `phones`; for the nightly shards, add chip-ID for each
# chip that a runner holds, and farm-history to one runner.
stages: [build, phones, report]

# A newer commit on a branch drops the jobs of the one before.
workflow:
  auto_cancel:
    on_new_commit: interruptible
  # A push to a merge request would start two pipelines. The branch's shows in the request too.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: never
    - when: always

variables:
  PROJECT: my-farm  # The folder that `farm init` wrote. A dot is the repository's root.
  APK: app/build/outputs/apk/release/app-release.apk

# Each job cleans the checkout, so history lives outside it. The matrix needs the line
# `state: ${FARM_STATE:-.farm}`, and the project's requirements.txt pins dimensity-farm.
# Each script exits by itself: before 19.1, a runner reports any failed command's code as 1.
.farm:
  before_script:
    - python3 -m venv .venv
    - .venv/bin/pip install -r "$PROJECT/requirements.txt"
    - export PATH="$PWD/.venv/bin:$PATH"
    - export FARM_STATE="$HOME/.local/state/dimensity-farm/$CI_PROJECT_PATH"
    - cd "$PROJECT"

# junit.xml points to each failure's picture, so the whole folder is kept.
.results:
  after_script:
    - cat farm-results/summary.md || true
  artifacts:
    when: always
    expire_in: 30 days
    expose_as: Phones
    paths: [farm-results/]
    reports:
      junit: farm-results/junit.xml

app:
  stage: build
  tags: [phones]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - interruptible: true
      when: on_success
  script:
    - ./gradlew assembleRelease  # The instrument driver also needs assembleAndroidTest.
  artifacts:
    expire_in: 7 days
    paths: [app/build/outputs/apk/]

phones:
  extends: [.farm, .results]
  stage: phones
  tags: [phones]
  timeout: 3h
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  # 75 is the farm's fault: try once more. An untested build still does not pass.
  retry:
    max: 1
    exit_codes: 75
  script:
    - |
      code=0
      pytest --apk="$CI_PROJECT_DIR/$APK" --profile=build \
        --results="$CI_PROJECT_DIR/farm-results" || code=$?
      [ "$code" -ne 75 ] || echo "Not tested: nothing failed, but some cells did not run."
      exit "$code"

# Failed and untested cells are left to the merged report to judge.
shard:
  extends: .farm
  stage: phones
  parallel:
    matrix:
      - CHIP: ["9500", "9400", "9400plus", "8400", "8350", "8300"]
  tags: [chip-$CHIP]
  timeout: 8h
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  allow_failure:
    exit_codes: [1, 75]
  script:
    - |
      pytest --apk="$CI_PROJECT_DIR/$APK" --profile=nightly --chip="$CHIP" \
        --results="$CI_PROJECT_DIR/shards/$CHIP" || exit "$?"
  artifacts:
    when: always
    expire_in: 3 days
    paths: [shards/]
    exclude: [shards/*/allure-results/**]

# The cells of a shard that never arrived show as not tested. A night in which nothing failed but
# something went untested is orange, and not red.
nightly:
  extends: [.farm, .results]
  stage: report
  tags: [farm-history]
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  allow_failure:
    exit_codes: 75
  script:
    - |
      farm report "$CI_PROJECT_DIR"/shards/* --output="$CI_PROJECT_DIR/farm-results" \
        --history="$FARM_STATE" || exit "$?"

# Compiles the graphs that are missing or stale. A person publishes the artifact, which is kept
# only after a proof.
graphs:
  extends: .farm
  stage: report
  dependencies: [app]
  parallel:
    matrix:
      - CHIP: ["9500", "9400", "9400plus", "8400", "8350", "8300"]
  tags: [chip-$CHIP]
  timeout: 4h
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  allow_failure:
    exit_codes: 75
  script:
    - |
      farm cache collect --chip="$CHIP" --missing --apk="$CI_PROJECT_DIR/$APK" \
        --output="$CI_PROJECT_DIR/graphs" || exit "$?"
  artifacts:
    name: graphs-$CHIP
    expire_in: 14 days
    paths: [graphs/]
