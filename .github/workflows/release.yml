# For a tag such as v0.2.0: builds the packages, and the command line for macOS and Windows, into a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      - run: scripts/package
      - name: The tag names this version
        run: ls "dist/muster-${GITHUB_REF_NAME#v}-"*
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/muster*

  command-line:
    strategy:
      matrix:
        include:
          - {runner: macos-15, platform: aarch64-macos, program: muster}
          - {runner: macos-15-intel, platform: x86_64-macos, program: muster}
          - {runner: windows-2025, platform: x86_64-windows, program: muster.exe}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      # Or aws-lc would need NASM on Windows.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      # The checksums of the migrations, and the examples, must be the same on every system.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      - run: cargo build --release --locked --bin muster
      - name: Try it, and pack it
        run: |
          name=muster-${GITHUB_REF_NAME#v}-${{ matrix.platform }}
          mkdir -p dist "$name/completions"
          cp -r target/release/${{ matrix.program }} README.md CHANGELOG.md LICENSE docs examples "$name"
          "$name/muster" convert examples/convert/create-cluster.sh | grep 'kind: aws-emr'
          for shell in bash zsh fish powershell; do "$name/muster" completions "$shell" >"$name/completions/muster.$shell"; done
          tar -czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/muster*

  draft:
    needs: [linux, command-line]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum muster* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes "See CHANGELOG.md." muster* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
