# Marvelmind. It has no header. With several hedgehogs, set tag to the robot's address.
/**:
  ros__parameters:
    range_topics: ["*"]  # every topic of the type in the node's namespace
    range_type: BeaconDistance
    id_field: address_beacon
    range_field: distance_m
    tag_field: address_hedge
