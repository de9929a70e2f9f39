# Decawave DWM1001 (ctu-vras/dwm1001_ros). It has no header, and a message may be empty.
/**:
  ros__parameters:
    range_topics: ["*ID_{tag}/distances", "*"]
    range_type: UWBMeas
    id_field: measurements[].id
    range_field: measurements[].dist
