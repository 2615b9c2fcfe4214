name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      # .ci/run installs Chromium's headless shell, which is a package of Debian's.
      image: python:3.11-bookworm
      # Loader workers and Chromium need more shared memory than a container's 64 MB.
      options: --init --shm-size=2g
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run
        env:
          PIP_NO_CACHE_DIR: "true" # torch's CUDA wheels would be on the runner's disk twice
