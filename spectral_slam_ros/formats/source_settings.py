"""Where odometry and ranges are found among a robot's topics, live or in a bag."""

from dataclasses import dataclass

from spectral_slam_ros.settings import Settings, setting


@dataclass(frozen=True)
class SourceSettings(Settings):
    odom_topic: str = setting(
        "odom",
        "Odometry topic. A bag without the default uses its only one. If empty, the odometry "
        "comes from TF",
    )
    odometry: str = setting(
        "auto",
        "Whether there is any; with auto, the ranges alone are used while nobody offers it",
        choices=("auto", "required", "none"),
    )
    range_topics: tuple[str, ...] = setting(
        ("ranges", "ranges/tag_{tag}"),
        "Range topics; a name may hold *, {id} and {tag}, and without a leading / it stays within "
        "the node's namespace. A bag without the default uses all of the type",
    )
    range_type: str = setting(
        "sensor_msgs/msg/Range", "Message type; without a package, that name in any package"
    )
    id_field: str = setting(
        "header.frame_id",
        "Path to the beacon's id, as nodes[].id, or index for its place in the array; "
        "else the topic names it. In a table, its column (beacon)",
    )
    range_field: str = setting(
        "range",
        "Path to the range, as nodes[].dis; in any path, a|b takes whichever exists. In a table, "
        "its column or, with a * for the beacon's id, a column for each beacon",
    )
    time_field: str = setting("time", "In a table, the column of the time")
    valid_field: str = setting("", "Path to a flag that is true for a good range")
    status_field: str = setting("", "Path to a code that is zero for a good range")
    unknown_id: str = setting("", "The id that the driver gives to a beacon that it cannot name")
    range_unit: str = setting("m", "Unit of the range", choices=("m", "cm", "mm"))
    range_time: str = setting(
        "header",
        "Which time a range has; one without a stamp has its arrival",
        choices=("header", "arrival"),
    )
    tag_field: str = setting(
        "",
        "Path to the id of the tag that measured; a+b joins two, as a radio and its antenna. "
        "In a table, its column (tag)",
    )
    either_end: bool = setting(
        False, "Whether the robot's tag may also stand in the beacon's field"
    )
    tag: str = setting(
        "", "The robot's own tag, or several with commas, where robots share the topics or the log"
    )
    tag_frame: str = setting(
        "tag_{tag}", "The tag's frame in TF, which gives its lever arm; {tag} stands for its id"
    )
    message_paths: tuple[str, ...] = setting(
        (), "Folders of message packages, for a bag that lacks their definitions"
    )

    @property
    def own_tags(self) -> list[str]:
        return [name.strip() for name in self.tag.split(",") if name.strip()]

    def owns(self, tag: str) -> bool:
        """A radio's id stands for each of its antennas."""
        return not self.tag or any(name in (tag, tag.partition("+")[0]) for name in self.own_tags)
