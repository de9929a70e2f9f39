"""Where odometry and ranges are found among a robot's topics, live or in a bag."""

from dataclasses import dataclass

from spectral_slam_ros.settings import Settings, setting


@dataclass(frozen=True)
class SourceSettings(Settings):
    odom_topic: str = setting("odom", "Odometry topic. A bag without the default uses its only one")
    range_topics: tuple[str, ...] = setting(
        ("ranges",),
        "Range topics; a name may hold *, {id} and {tag}. "
        "A bag without the default uses all of the type",
    )
    range_type: str = setting(
        "sensor_msgs/msg/Range", "Message type; without a package, that name in any package"
    )
    id_field: str = setting(
        "header.frame_id",
        "Path to the beacon's id, as nodes[].id, or index for its place in the array; "
        "else the topic names it",
    )
    range_field: str = setting("range", "Path to the range, as nodes[].dis")
    valid_field: str = setting("", "Path to a flag that is true for a good range")
    range_unit: str = setting("m", "Unit of the range", choices=("m", "cm", "mm"))
    range_time: str = setting(
        "header",
        "Which time a range has; one without a stamp has its arrival",
        choices=("header", "arrival"),
    )
    tag_field: str = setting("", "Path to the id of the tag that measured")
    tag: str = setting("", "The robot's own tag, where several share the topics")
    message_paths: tuple[str, ...] = setting(
        (), "Folders of message packages, for a bag that lacks their definitions"
    )
