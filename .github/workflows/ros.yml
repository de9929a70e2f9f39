# Not yet run on GitHub: see "What has been run" in docs/getting-started.md.
name: ROS 2
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, lyrical]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container: ros:${{ matrix.distro }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: apt-get update && apt-get install -y python3-venv
      - name: Build
        run: |
          source "/opt/ros/${{ matrix.distro }}/setup.bash"
          colcon build
      - name: Test
        run: |
          source "/opt/ros/${{ matrix.distro }}/setup.bash"
          make test
