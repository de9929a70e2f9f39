<!-- Replay a Plaza log, or any other LOG, through range_slam. -->
<launch>
  <arg name="log" default="plaza1" description="plaza1, plaza2, a bag, or any other LOG"/>
  <arg name="rate" default="20.0" description="Speed, in multiples of real time"/>
  <arg name="use_sim_time" default="true" description="Keep the log's own time, on /clock"/>
  <arg name="rviz" default="true" description="Start RViz"/>
  <arg name="mode" default="mapping" description="mapping or localization"/>
  <arg name="map_file_name" default="" description="The map to load if it exists, and to save to"/>

  <include file="$(find-pkg-share spectral_slam_ros)/launch/slam.launch.xml">
    <arg name="use_sim_time" value="$(var use_sim_time)"/>
    <arg name="rviz" value="$(var rviz)"/>
    <arg name="mode" value="$(var mode)"/>
    <arg name="map_file_name" value="$(var map_file_name)"/>
  </include>

  <node pkg="spectral_slam_ros" exec="log_player" name="log_player" output="screen">
    <param name="log" value="$(var log)" type="str"/>
    <param name="rate" value="$(var rate)"/>
    <param name="publish_clock" value="$(var use_sim_time)"/>
    <param name="linger" value="$(var rviz)"/>
  </node>
</launch>
