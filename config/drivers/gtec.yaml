# GTEC. It has no header. With several tags, set tag to the robot's.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type
    range_type: Ranging
    id_field: anchor_id
    range_field: range
    range_unit: mm
    tag_field: tag_id
