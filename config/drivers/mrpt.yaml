# MRPT's beacon observations.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: ObservationRangeBeacon
    id_field: sensed_data[].id
    range_field: sensed_data[].range
    unknown_id: "-1"
