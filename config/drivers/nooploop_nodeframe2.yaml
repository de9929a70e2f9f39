# Nooploop LinkTrack, node frame 2. It has no header.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: LinktrackNodeframe2
    id_field: nodes[].id
    range_field: nodes[].dis
    tag_field: id
