<!-- Replay a Plaza log, or any other LOG, through range_slam. -->
<launch>
  <arg name="log" default="plaza1" description="plaza1, plaza2, a bag, or any other LOG"/>
  <arg name="rate" default="20.0" description="Speed, in multiples of real time"/>
  <arg name="use_sim_time" default="true" description="Keep the log's own time, on /clock"/>
  <arg name="rviz" default="true" description="Start RViz"/>
  <arg name="namespace" default="" description="The robot's namespace, which also gets its own TF"/>
  <arg name="mode" default="mapping" description="mapping or localization"/>
  <arg name="map_file_name" default="" description="The map to load if it exists, and to save to"/>
  <arg name="beacons_file" default="" description="Surveyed beacons, which set a new map's frame"/>
  <arg name="tag" default="" description="The robot's own tag in the log, or several with commas"/>

  <group>
    <include file="$(find-pkg-share spectral_slam_ros)/launch/slam.launch.xml">
      <arg name="tag" value=""/>  <!-- the player has picked it already -->
    </include>
  </group>

  <node pkg="spectral_slam_ros" exec="log_player" name="log_player" namespace="$(var namespace)"
        output="screen">
    <param name="log" value="$(var log)" type="str"/>
    <param name="tag" value="$(var tag)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="publish_clock" value="$(var use_sim_time)"/>
    <param name="linger" value="$(var rviz)"/>
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
  </node>
</launch>
