# Terabee RTLS. It has no header.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: RtlsTrackerFrame
    id_field: anchors[].id
    range_field: anchors[].distance
