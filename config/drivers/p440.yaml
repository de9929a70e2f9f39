# Time Domain P440 (ntu-aris/uwb_driver). Each antenna of a radio is a tag, such as 200+0.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: UwbRange
    id_field: responder_id
    range_field: distance
    status_field: range_status
    tag_field: requester_id+antenna
