# TIERS: a topic for each pair of radios. Set tag to the robot's radio, such as n_5.
/**:
  ros__parameters:
    range_topics: ["/uwb/tof/{tag}/{id}/distance", "/uwb/tof/{id}/{tag}/distance"]
    range_type: sensor_msgs/msg/Range
    range_field: range
