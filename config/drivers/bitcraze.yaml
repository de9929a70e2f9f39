# Bitcraze Loco Positioning. It has no header. The definition gives no unit; metres are assumed.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: RangeArray
    id_field: index
    range_field: ranges[]
    valid_field: valid[]
