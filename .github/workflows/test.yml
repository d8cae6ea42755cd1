name: test

on:
  push:
    branches: [main]
  pull_request:
  # `lock.yml` starts it for its pull request.
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # Several suites take their tools from conda-forge.
      - run: |
          "$CONDA/bin/conda" create -qy -p "$RUNNER_TEMP/mamba" --override-channels -c conda-forge micromamba
          sudo cp "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin/
      # Ubuntu 24.04 has no LLVM 22, which the suite `wheels` installs.
      - run: |
          key=/etc/apt/keyrings/llvm.asc
          sudo curl -fsS -o $key https://apt.llvm.org/llvm-snapshot.gpg.key
          echo "deb [signed-by=$key] https://apt.llvm.org/noble/ llvm-toolchain-noble-22 main" |
            sudo tee /etc/apt/sources.list.d/llvm.list
      - run: rustup toolchain install stable --profile minimal --component clippy,rustfmt && rustup default stable
      # bubblewrap and `unshare` need user namespaces, which Ubuntu restricts by default.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # The suite `rocm` installs a Debian, which takes root.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
