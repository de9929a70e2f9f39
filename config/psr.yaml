# Parameters of psr_learner and planner. Copy this file, and pass it as params_file:=... to
# psr.launch.xml, or as --params to `spectral-slam learn`. docs/reference.md lists them all.
/**:
  ros__parameters:
    # A step should visibly change the picture: about 15 degrees, or half the robot's radius.
    step_period: 0.5  # s
    # Forward (m/s) and angular (rad/s) speed of each action. Keep a stop, and turns on the spot.
    velocities: [0.2, 0.0, 0.2, 0.5236, 0.2, -0.5236, 0.0, 0.0, 0.0, 0.5236, 0.0, -0.5236]

    # Reward comes from the reward topic, from this picture, or from ~/capture_goal.
    # The planner plans for this picture even if the model was learned with another.
    # goal_image: /home/robot/goal.png
    collision_cost: 100.0

    # Safety. The planner starts disabled, and exploring is a second opt-in.
    max_speed: 0.3  # m/s
    max_turn_rate: 1.0  # rad/s
    stop_distance: 0.35  # m from the laser
    sensor_timeout: 1.0  # s
    repeat_period: 0.1  # s; most bases stop if commands pause
