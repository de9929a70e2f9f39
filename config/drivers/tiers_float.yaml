# TIERS with bare numbers: a topic for each pair of radios. Set tag to the robot's radio.
/**:
  ros__parameters:
    range_topics:
      - "/uwb/tof/{tag}/{id}/distance"
      - "/uwb/tof/{id}/{tag}/distance"
      - "/dwm1001/tag/{tag}/to/anchor/{id}/distance"
    range_type: std_msgs/msg/Float64
    range_field: data
