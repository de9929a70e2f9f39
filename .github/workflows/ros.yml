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
        env:
          PIP_BREAK_SYSTEM_PACKAGES: 1
        run: |
          apt-get update && apt-get install -y python3-pip python3-venv
          rosdep update
          rosdep install --from-paths . --ignore-src -y --skip-keys rviz2
          python3 -m pip install --no-deps "gtsam>=4.3a0"
      - name: Build and run as a user does
        run: |
          source "/opt/ros/${{ matrix.distro }}/setup.bash"
          colcon build
          source install/setup.bash
          ros2 run spectral_slam_ros spectral-slam solve plaza1 -o out/solved
          timeout --signal INT 90 ros2 launch spectral_slam_ros plaza.launch.xml \
            rviz:=false rate:=50 map_file_name:="$PWD/out/live.yaml" || test $? = 124
          grep "beacon_count: 4" out/live.yaml
      - name: Test
        run: |
          source "/opt/ros/${{ matrix.distro }}/setup.bash"
          make test
