# Builds the cells that an index lacks, and publishes them. `nightly.yml` and `release.yml` call it.
# Jobs that run a recipe's code have no secret and can write nothing. Text reaches a shell only through variables.
name: wheels

on:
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
        description: Where to publish. It is also asked what is built already.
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
      release:
        description: Publish only if every cell is built, and reuse no object from another run.
        type: boolean
        default: false
    secrets:
      s3-key-id:
        required: false
      s3-secret:
        required: false

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  tool:
    uses: ./.github/workflows/tool.yml
    permissions:
      contents: read
    with:
      tool: ${{ inputs.tool }}
      tool-ref: ${{ inputs.tool-ref }}

  track:
    needs: tool
    if: inputs.track
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: spokeshave-linux
          path: ${{ runner.temp }}/tool
      - name: Put spokeshave on PATH
        run: chmod +x "$RUNNER_TEMP"/tool/* && echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - name: Set up a hosted Linux runner
        if: runner.environment == 'github-hosted' && runner.os == 'Linux'
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install -y bubblewrap
          # The sandbox needs user namespaces, and torch with an SDK needs the room.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet
          "$CONDA/bin/conda" create -qy -p "$RUNNER_TEMP/mamba" --override-channels -c conda-forge micromamba
          cp "$RUNNER_TEMP/mamba/bin/micromamba" "$RUNNER_TEMP/tool/"
      - name: Follow upstream
        env:
          RECIPE: ${{ inputs.recipe }}
        run: spokeshave lock --rev latest --recipe "$RECIPE"
      # A recipe whose patches went stale fails this job, and the others are built all the same.
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: recipes
          path: recipes
          overwrite: true
          retention-days: 10

  plan:
    needs: [tool, track]
    if: ${{ !cancelled() && needs.tool.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      builds: ${{ steps.plan.outputs.builds }}
      shards: ${{ steps.plan.outputs.shards }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: inputs.track
        with:
          name: recipes
          path: recipes
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: spokeshave-linux
          path: ${{ runner.temp }}/tool
      - name: Put spokeshave on PATH
        run: chmod +x "$RUNNER_TEMP"/tool/* && echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - id: plan
        env:
          TO: ${{ inputs.to }}
          GH_TOKEN: ${{ github.token }}
          AWS_ACCESS_KEY_ID: ${{ secrets.s3-key-id }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.s3-secret }}
          AWS_ENDPOINT_URL: ${{ inputs.s3-endpoint }}
          AWS_REGION: ${{ inputs.s3-region }}
          RECIPE: ${{ inputs.recipe }}
          SHARDS: ${{ inputs.shards }}
          LINUX: ${{ inputs.linux-runner }}
          WINDOWS: ${{ inputs.windows-runner }}
          UNLOCKED: ${{ !inputs.release && '--skip-unlocked' || '' }}
        run: |
          plan() {
            spokeshave matrix --format github --recipe "$RECIPE" --missing-from "$TO" ${UNLOCKED:+"$UNLOCKED"} \
              --linux-runner "$LINUX" --windows-runner "$WINDOWS" "$@"
          }
          # Packed alike, so that each job finds its shards by its key.
          builds=$(plan --max-jobs $((256 / SHARDS)))
          shards=$(plan --shards "$SHARDS")
          printf 'builds=%s\nshards=%s\n' "$builds" "$shards" >> "$GITHUB_OUTPUT"

  shard:
    name: ${{ matrix.name }}
    needs: plan
    if: ${{ !cancelled() && needs.plan.result == 'success' && inputs.shards > 1 && fromJSON(needs.plan.outputs.shards).include[0] != null }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.shards) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 7200
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: inputs.track
        with:
          name: recipes
          path: recipes
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: spokeshave-${{ matrix.os }}
          path: ${{ runner.temp }}/tool
      - name: Put spokeshave on PATH
        run: chmod +x "$RUNNER_TEMP"/tool/* && echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - name: Set up a hosted Linux runner
        if: runner.environment == 'github-hosted' && runner.os == 'Linux'
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install -y bubblewrap
          # The sandbox needs user namespaces, and torch with an SDK needs the room.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet
          "$CONDA/bin/conda" create -qy -p "$RUNNER_TEMP/mamba" --override-channels -c conda-forge micromamba
          cp "$RUNNER_TEMP/mamba/bin/micromamba" "$RUNNER_TEMP/tool/"
      # Windows builds run on C:, and a store on the temporary drive would be copied there for each cell.
      - name: Choose the store
        id: store
        env:
          ON_C: ${{ runner.os == 'Windows' && runner.environment == 'github-hosted' && 'C:/spokeshave' || '' }}
        run: echo "path=${ON_C:-$RUNNER_TEMP/store}" >> "$GITHUB_OUTPUT"
      - name: Compile
        env:
          SPOKESHAVE_HOME: ${{ steps.store.outputs.path }}
          RECIPE: ${{ matrix.recipe }}
          ONLY: ${{ matrix.only }}
          SHARD: ${{ matrix.shard }}
          DEADLINE: ${{ inputs.deadline }}
        run: |
          spokeshave build --locked --recipe "$RECIPE" --only "$ONLY" --deadline "$DEADLINE" \
            --compile-shard "$SHARD" --shared-cache "$RUNNER_TEMP/objects" || [ $? = 75 ]
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: objects-${{ matrix.key }}-${{ strategy.job-index }}
          path: ${{ runner.temp }}/objects
          if-no-files-found: ignore
          overwrite: true
          retention-days: 3

  build:
    name: ${{ matrix.name }}
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' && fromJSON(needs.plan.outputs.builds).include[0] != null }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.builds) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 7200
    permissions:
      contents: read
    env:
      CACHE: objects-${{ inputs.release && github.run_id || 'nightly' }}-${{ matrix.cache }}-
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: inputs.track
        with:
          name: recipes
          path: recipes
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: spokeshave-${{ matrix.os }}
          path: ${{ runner.temp }}/tool
      - name: Put spokeshave on PATH
        run: chmod +x "$RUNNER_TEMP"/tool/* && echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - name: Set up a hosted Linux runner
        if: runner.environment == 'github-hosted' && runner.os == 'Linux'
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install -y bubblewrap
          # The sandbox needs user namespaces, and torch with an SDK needs the room.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet
          "$CONDA/bin/conda" create -qy -p "$RUNNER_TEMP/mamba" --override-channels -c conda-forge micromamba
          cp "$RUNNER_TEMP/mamba/bin/micromamba" "$RUNNER_TEMP/tool/"
      # Windows builds run on C:, and a store on the temporary drive would be copied there for each cell.
      - name: Choose the store
        id: store
        env:
          ON_C: ${{ runner.os == 'Windows' && runner.environment == 'github-hosted' && 'C:/spokeshave' || '' }}
        run: echo "path=${ON_C:-$RUNNER_TEMP/store}" >> "$GITHUB_OUTPUT"
      - name: Resume
        uses: actions/cache/restore@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
        with:
          key: ${{ env.CACHE }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.CACHE }}
          path: |
            ${{ steps.store.outputs.path }}/objects
            ${{ steps.store.outputs.path }}/history
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: inputs.shards > 1
        with:
          pattern: objects-${{ matrix.key }}-*
          merge-multiple: true
          path: ${{ runner.temp }}/objects
      - name: Build
        env:
          SPOKESHAVE_HOME: ${{ steps.store.outputs.path }}
          SPOKESHAVE_SHARED_CACHE: ${{ inputs.shards > 1 && format('{0}/objects', runner.temp) || '' }}
          RECIPE: ${{ matrix.recipe }}
          ONLY: ${{ matrix.only }}
          DEADLINE: ${{ inputs.deadline }}
          KEY: ${{ matrix.key }}
          # A night that ends at the deadline has not failed. A release has, and goes on when the job is run again.
          ALSO_FINE: ${{ inputs.release && '0' || '75' }}
        run: |
          mkdir -p "$SPOKESHAVE_HOME/objects" "$RUNNER_TEMP/report"
          touch "$RUNNER_TEMP/start"
          status=0
          spokeshave build --json --locked --recipe "$RECIPE" --only "$ONLY" --deadline "$DEADLINE" \
            --out "$RUNNER_TEMP/dist" --summary "$GITHUB_STEP_SUMMARY" > "$RUNNER_TEMP/report/$KEY.json" || status=$?
          # A finished build has touched each object that is still of use. The rest would only fill GitHub's cache.
          [ $status != 0 ] || find "$SPOKESHAVE_HOME/objects" -type f ! -newer "$RUNNER_TEMP/start" -delete
          [ $status = 0 ] || [ $status = "$ALSO_FINE" ]
      - name: Keep the objects
        if: ${{ !cancelled() && (!inputs.release || failure()) }}
        uses: actions/cache/save@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
        with:
          key: ${{ env.CACHE }}${{ github.run_id }}-${{ github.run_attempt }}
          path: |
            ${{ steps.store.outputs.path }}/objects
            ${{ steps.store.outputs.path }}/history
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: wheels-${{ matrix.key }}
          path: ${{ runner.temp }}/dist
          if-no-files-found: ignore
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.key }}
          path: ${{ runner.temp }}/report
          if-no-files-found: ignore
          overwrite: true
          retention-days: 10
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: failure()
        with:
          name: logs-${{ matrix.key }}
          path: ${{ steps.store.outputs.path }}/logs
          overwrite: true

  verify:
    needs: build
    if: ${{ !cancelled() && (needs.build.result == 'success' || (needs.build.result == 'failure' && !inputs.release)) }}
    runs-on: ubuntu-24.04
    permissions: {}
    outputs:
      batches: ${{ steps.verify.outputs.batches }}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: spokeshave-linux
          path: ${{ runner.temp }}/tool
      - name: Put spokeshave on PATH
        run: chmod +x "$RUNNER_TEMP"/tool/* && echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheels-*
          path: dist
      - name: Verify
        id: verify
        run: |
          mkdir -p dist subjects
          find dist -name '*.whl' -print0 | xargs -0 -r -n 1 spokeshave verify
          # One attestation takes 1,024 files.
          find dist -name '*.whl' -exec sha256sum {} + | sed 's|  .*/|  |' | sort -u | split -l 1024 - subjects/
          echo "batches=$(find subjects -type f | sort | jq -Rnc '{include: [inputs | {list: .}]}')" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: subjects
          path: subjects
          if-no-files-found: ignore
          overwrite: true

  attest:
    needs: verify
    if: ${{ !cancelled() && needs.verify.result == 'success' && fromJSON(needs.verify.outputs.batches).include[0] != null }}
    strategy:
      matrix: ${{ fromJSON(needs.verify.outputs.batches) }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write # signs the attestation
      attestations: write # stores it
      artifact-metadata: write # and lists it
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: subjects
          path: subjects
      - id: attest
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        continue-on-error: ${{ github.event.repository.private == true }}
        with:
          subject-checksums: ${{ matrix.list }}
      - if: steps.attest.outcome == 'failure'
        run: echo "::warning::The wheels are not attested. In a private repository that needs GitHub Enterprise Cloud."

  publish:
    needs: attest
    if: ${{ !cancelled() && needs.attest.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write # release assets, and the Pages branch
      pages: write # asks for the Pages build
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: spokeshave-linux
          path: ${{ runner.temp }}/tool
      - name: Put spokeshave on PATH
        run: chmod +x "$RUNNER_TEMP"/tool/* && echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheels-*
          path: dist
      - name: Publish
        env:
          TO: ${{ inputs.to }}
          GH_TOKEN: ${{ github.token }}
          AWS_ACCESS_KEY_ID: ${{ secrets.s3-key-id }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.s3-secret }}
          AWS_ENDPOINT_URL: ${{ inputs.s3-endpoint }}
          AWS_REGION: ${{ inputs.s3-region }}
          KEEP: ${{ inputs.keep > 0 && format('--keep={0}', inputs.keep) || '' }}
          SOLE: ${{ inputs.sole-publisher && '--sole-publisher' || '' }}
        run: spokeshave publish dist --to "$TO" --summary "$GITHUB_STEP_SUMMARY" ${KEEP:+"$KEEP"} ${SOLE:+"$SOLE"}
