# Nooploop LinkTrack, tag frame 0. It has no header, and its unused slots read 0 and are dropped.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: LinktrackTagframe0
    id_field: index
    range_field: dis_arr[]
    tag_field: id
