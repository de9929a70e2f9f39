# Decawave DWM1001. It has no header, and a message may be empty.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type
    range_type: UWBMeas
    id_field: measurements[].id
    range_field: measurements[].dist
