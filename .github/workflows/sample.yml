# Samples each recipe that a pull request changes, so that a build of hours fails in minutes and before it is merged.
# No job has a secret or can write. Text reaches a shell only through variables.
name: sample

on:
  pull_request:
    paths: ["recipes/**", "patches/**", "toolchains/**"]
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
      linux-runner:
        type: string
        default: ubuntu-24.04
      windows-runner:
        type: string
        default: windows-2022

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
      samples: ${{ steps.plan.outputs.samples }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          # The merge commit, and the base that is its first parent.
          fetch-depth: 2
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: spokeshave-linux
          path: ${{ runner.temp }}/tool
      - name: Put spokeshave on PATH
        run: chmod +x "$RUNNER_TEMP"/tool/* && echo "$RUNNER_TEMP/tool" >> "$GITHUB_PATH"
      - id: plan
        env:
          LINUX: ${{ inputs.linux-runner || 'ubuntu-24.04' }}
          WINDOWS: ${{ inputs.windows-runner || 'windows-2022' }}
        run: |
          spokeshave check
          git diff --name-only --no-renames -z HEAD^1 HEAD > "$RUNNER_TEMP/changed"
          spokeshave list --json | jq -j --rawfile changed "$RUNNER_TEMP/changed" '
            .recipes[] | select(.built_in | not) | . as $recipe | select(any($changed | split("\u0000")[];
              IN($recipe.files[], "recipes/\($recipe.name).lock", "toolchains/\($recipe.toolchain).toml")
              or startswith($recipe.patch_folders[] + "/"))) | "--recipe=\(.name)\u0000"' > "$RUNNER_TEMP/options"
          mapfile -d '' recipes < "$RUNNER_TEMP/options"
          samples='{"include": []}'
          [ ${#recipes[@]} = 0 ] ||
            samples=$(spokeshave matrix --format github --linux-runner "$LINUX" --windows-runner "$WINDOWS" "${recipes[@]}")
          echo "samples=$samples" >> "$GITHUB_OUTPUT"

  sample:
    name: ${{ matrix.name }}
    needs: plan
    if: fromJSON(needs.plan.outputs.samples).include[0] != null
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.samples) }}
    runs-on: ${{ matrix.runner }}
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
      # Windows builds run on C:, and a store on the temporary drive would be copied there for each cell.
      - name: Choose the store
        id: store
        env:
          ON_C: ${{ runner.os == 'Windows' && runner.environment == 'github-hosted' && 'C:/spokeshave' || '' }}
        run: echo "path=${ON_C:-$RUNNER_TEMP/store}" >> "$GITHUB_OUTPUT"
      - name: Sample
        env:
          SPOKESHAVE_HOME: ${{ steps.store.outputs.path }}
          RECIPE: ${{ matrix.recipe }}
          ONLY: ${{ matrix.only }}
        run: spokeshave build --sample --recipe="$RECIPE" --only "$ONLY" --summary "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: failure()
        with:
          name: logs-${{ matrix.key }}
          path: ${{ steps.store.outputs.path }}/logs
          overwrite: true
