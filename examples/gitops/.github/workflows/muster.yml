name: Muster
on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:
    inputs:
      replace:
        description: Consent to replacing clusters
        type: boolean
permissions:
  contents: read
env:
  MUSTER_URL: ${{ vars.MUSTER_URL }}

jobs:
  # A pull request gets a read-only token and no other secret. So a new secret or account fails here: an admin adds it first.
  plan:
    if: github.event_name == 'pull_request' || github.event_name == 'schedule'
    runs-on: [self-hosted, muster]  # yours: a runner that has `muster`, and reaches the server
    env:
      MUSTER_TOKEN: ${{ secrets.MUSTER_PLAN_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        if: github.event_name == 'pull_request'
        shell: bash
        run: muster plan -R -f . --keep-secrets | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Fail if somebody has changed something outside this repository
        if: github.event_name == 'schedule'
        run: muster plan -R -f . --keep-secrets --check

  apply:
    if: github.event_name == 'push' || github.event_name == 'workflow_dispatch'
    runs-on: [self-hosted, muster]  # yours
    environment: muster
    concurrency: muster-apply
    env:
      MUSTER_TOKEN: ${{ secrets.MUSTER_APPLY_TOKEN }}
      MUSTER_AWS_KEY_ID: ${{ secrets.MUSTER_AWS_KEY_ID }}
      MUSTER_AWS_KEY: ${{ secrets.MUSTER_AWS_KEY }}
      HIVE_PASSWORD_DEV: ${{ secrets.HIVE_PASSWORD_DEV }}
      HIVE_PASSWORD_PROD: ${{ secrets.HIVE_PASSWORD_PROD }}
      # A merge that would replace a cluster stops before any change. Run the workflow by hand to consent.
      CONSENT: ${{ inputs.replace && '--replace' || '' }}
    steps:
      - uses: actions/checkout@v4
      - name: Apply
        run: muster apply -R -f . --yes $CONSENT
