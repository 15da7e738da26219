name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        platform: [linux-x64, linux-arm64, darwin-arm64, darwin-x64, win32-x64]
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names this version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: cargo xtask dist ${{ matrix.platform }} --out dist
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/*
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  try:
    needs: build
    strategy:
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: win32-x64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Install both packages, and run a task with each
        run: |
          pip install --no-index --find-links dist tasks-mcp
          npm install --offline ./dist/*.tgz
          for program in tasks-mcp node_modules/.bin/tasks-mcp; do
            "$program" run --wait-for ready -- 'echo ready; sleep 1' | grep 'exit code 0'
          done

  publish:
    needs: try
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Gather the files, of which the npm launcher came five times
        run: mkdir dist wheels && for platform in built/*; do cp "$platform"/* dist; done && cp dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
          attestations: true
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Publish to npm, the launcher after the binaries that it names
        run: |
          for package in ./dist/tasks-mcp-[a-z]*.tgz ./dist/tasks-mcp-[0-9]*.tgz; do
            npm publish "$package" --provenance --access public
          done
      - name: Make the release's page
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sed -n '/^## Installing a release/,$p' docs/releases.md >notes.md
          gh release create "$GITHUB_REF_NAME" dist/* --notes-file notes.md --verify-tag
