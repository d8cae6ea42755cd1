# Builds what the nightly index lacks, and publishes each wheel that passes.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
  workflow_call:
    inputs:
      tool:
        description: The repository of spokeshave, as OWNER/REPO. Empty for the calling one.
        type: string
        default: ""
      tool-ref:
        description: Its commit or tag.
        type: string
        default: ""
      to:
        description: Where to publish. Empty for the folder `nightly` of the calling repository's Pages.
        type: string
        default: ""
      recipe:
        description: One recipe. Empty for all.
        type: string
        default: ""
      track:
        description: First move each recipe that has `source.track` to the newest upstream. Nothing is committed.
        type: boolean
        default: false
      keep:
        description: Retire all but this many versions of each line of wheels. 0 keeps all.
        type: number
        default: 0
      deadline:
        description: When a job stops, to go on in the next run.
        type: string
        default: 5h30m
      shards:
        description: How many machines compile for each job.
        type: number
        default: 1
      linux-runner:
        type: string
        default: ubuntu-24.04
      windows-runner:
        type: string
        default: windows-2022
      s3-endpoint:
        type: string
        default: ""
      s3-region:
        type: string
        default: ""
      sole-publisher:
        description: Nothing else publishes there, so the S3 server needs no conditional writes.
        type: boolean
        default: false
    secrets:
      s3-key-id:
        required: false
      s3-secret:
        required: false

permissions: {}

concurrency: spokeshave-nightly

defaults:
  run:
    shell: bash

jobs:
  wheels:
    uses: ./.github/workflows/wheels.yml
    permissions:
      contents: write # publishes; the jobs that build get only `read`
      pages: write # asks for the Pages build
      id-token: write # signs the attestation
      attestations: write # stores it
      artifact-metadata: write # and lists it
    with:
      release: false
      to: ${{ inputs.to || format('github://{0}/nightly', github.repository) }}
      tool: ${{ inputs.tool }}
      tool-ref: ${{ inputs.tool-ref }}
      recipe: ${{ inputs.recipe }}
      track: ${{ inputs.track || false }}
      keep: ${{ inputs.keep || 0 }}
      deadline: ${{ inputs.deadline || '5h30m' }}
      shards: ${{ inputs.shards || 1 }}
      linux-runner: ${{ inputs.linux-runner || 'ubuntu-24.04' }}
      windows-runner: ${{ inputs.windows-runner || 'windows-2022' }}
      s3-endpoint: ${{ inputs.s3-endpoint }}
      s3-region: ${{ inputs.s3-region }}
      sole-publisher: ${{ inputs.sole-publisher || false }}
    secrets:
      s3-key-id: ${{ secrets.s3-key-id }}
      s3-secret: ${{ secrets.s3-secret }}

  review:
    needs: wheels
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      actions: write # deletes replaced caches, and reads how far the last night got
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      # A cache cannot be changed, so each night saves another. Their keys differ in the last two parts.
      - name: Keep only each job's newest cache
        run: |
          gh cache list --key objects-nightly- --ref "$GITHUB_REF" --limit 1000 --json key,createdAt |
            jq -r 'group_by(.key | split("-")[:-2])[] | sort_by(.createdAt)[:-1][].key' |
            while read -r key; do gh cache delete "$key" || true; done
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: report-*
          merge-multiple: true
          path: tonight
      - name: Fail if an unfinished job got no further than last night
        run: |
          last=$(gh run list --workflow "$GITHUB_WORKFLOW" --status completed --limit 1 --json databaseId | jq '.[].databaseId')
          if [ -z "$last" ] || ! gh run download "$last" --pattern 'report-*' --dir last; then
            echo "There is no report of last night to compare with."
            exit 0
          fi
          touch stalled
          for before in last/*/*.json; do
            [ -f "tonight/${before##*/}" ] || continue
            jq -rs 'def cached: map(.compiles.cached) | add;
              def done: cached + (map(.compiles.run) | add);
              map([.cells[]? | select(.status == "deferred")]) | select(length == 2 and all(length > 0))
              | select((.[1] | length) >= (.[0] | length))
              | select((.[1] | done) <= (.[0] | done) or ((.[1] | cached) == 0 and (.[0] | done) > 0))
              | "cell " + (.[1][].id | gsub("[^A-Za-z0-9._+-]"; "?"))' "$before" "tonight/${before##*/}" >> stalled
          done
          [ -s stalled ] || exit 0
          cat stalled
          echo "::error::These cells got no further than last night, or lost its objects. If GitHub's cache (10 GB by" \
            "default) is full, raise its limit or build fewer cells at once. Else give them more shards or more time."
          exit 1
