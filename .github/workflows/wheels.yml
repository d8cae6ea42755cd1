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

  plan:
    needs: tool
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
    if: inputs.shards > 1 && fromJSON(needs.plan.outputs.shards).include[0] != null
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
      - name: Compile
        env:
          SPOKESHAVE_HOME: ${{ runner.temp }}/store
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
      - name: Resume
        uses: actions/cache/restore@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
        with:
          key: ${{ env.CACHE }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.CACHE }}
          path: |
            ${{ runner.temp }}/store/objects
            ${{ runner.temp }}/store/history
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: inputs.shards > 1
        with:
          pattern: objects-${{ matrix.key }}-*
          merge-multiple: true
          path: ${{ runner.temp }}/objects
      - name: Build
        env:
          SPOKESHAVE_HOME: ${{ runner.temp }}/store
          SPOKESHAVE_SHARED_CACHE: ${{ inputs.shards > 1 && format('{0}/objects', runner.temp) || '' }}
          RECIPE: ${{ matrix.recipe }}
          ONLY: ${{ matrix.only }}
          DEADLINE: ${{ inputs.deadline }}
          # A night that ends at the deadline has not failed. A release has, and goes on when the job is run again.
          ALSO_FINE: ${{ inputs.release && '0' || '75' }}
        run: |
          spokeshave build --locked --recipe "$RECIPE" --only "$ONLY" --deadline "$DEADLINE" \
            --out "$RUNNER_TEMP/dist" --summary "$GITHUB_STEP_SUMMARY" || [ $? = "$ALSO_FINE" ]
      - name: Keep the objects
        if: ${{ !cancelled() }}
        uses: actions/cache/save@8b402f58fbc84540c8b491a91e594a4576fec3d7 # v5.0.2
        with:
          key: ${{ env.CACHE }}${{ github.run_id }}-${{ github.run_attempt }}
          path: |
            ${{ runner.temp }}/store/objects
            ${{ runner.temp }}/store/history
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: wheels-${{ matrix.key }}
          path: ${{ runner.temp }}/dist
          if-no-files-found: ignore
          overwrite: true
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: failure()
        with:
          name: logs-${{ matrix.key }}
          path: ${{ runner.temp }}/store/logs
          overwrite: true

  publish:
    needs: build
    if: ${{ !cancelled() && (needs.build.result == 'success' || (needs.build.result == 'failure' && !inputs.release)) }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write # release assets, and the Pages branch
      id-token: write # signs the attestation
      attestations: write # stores it
      artifact-metadata: write # and lists it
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
          mkdir -p dist
          find dist -name '*.whl' -print0 | xargs -0 -r -n 1 spokeshave verify
          echo "wheels=$(find dist -name '*.whl' | wc -l)" >> "$GITHUB_OUTPUT"
      - name: Attest
        if: steps.verify.outputs.wheels != '0'
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-path: dist/**/*.whl
      - name: Publish
        if: steps.verify.outputs.wheels != '0'
        env:
          TO: ${{ inputs.to }}
          GH_TOKEN: ${{ github.token }}
          AWS_ACCESS_KEY_ID: ${{ secrets.s3-key-id }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.s3-secret }}
          AWS_ENDPOINT_URL: ${{ inputs.s3-endpoint }}
          AWS_REGION: ${{ inputs.s3-region }}
        run: spokeshave publish dist --to "$TO" --summary "$GITHUB_STEP_SUMMARY"
