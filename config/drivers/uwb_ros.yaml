# decargroup/uwb_ros. Either end of a range may be the robot's, so set tag to its own, such as 10,11.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: RangeStamped
    id_field: to_id
    range_field: range
    tag_field: from_id
    either_end: true
