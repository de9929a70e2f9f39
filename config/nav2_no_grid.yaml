# What nav2.launch.py also lays over them when there is no occupancy grid. It drops the static
# layer, which would wait for one. Goals have to lie within this window about the robot.
global_costmap:
  global_costmap:
    ros__parameters:
      rolling_window: true
      width: 100
      height: 100
      resolution: 0.1
      track_unknown_space: false
