# GTEC (GTEC-UDC/rosmsgs), with the field names of ROS 2 or of ROS 1. It has no header.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: Ranging
    id_field: anchor_id|anchorId
    range_field: range
    range_unit: mm
    tag_field: tag_id|tagId
