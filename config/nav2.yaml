# What nav2.launch.py lays over Nav2's parameters.
global_costmap:
  global_costmap:
    ros__parameters:
      # On its first start in a map, the robot has no transform until it is given a pose or driven.
      # Nav2 would abort its bringup after a minute.
      initial_transform_timeout: 86400.0
