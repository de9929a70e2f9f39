# sensor_msgs/Range on one topic or one for each tag, with the beacon's id as frame_id. These are the defaults.
/**:
  ros__parameters:
    range_topics: [ranges, "ranges/tag_{tag}"]
    range_type: sensor_msgs/msg/Range
    id_field: header.frame_id
    range_field: range
