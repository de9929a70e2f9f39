<!-- Replay a simulated drone, or any other LOG, through range_slam. It takes plaza.launch.xml's arguments. -->
<launch>
  <arg name="log" default="drone" description="drone, 'bare drone', walk, or any LOG"/>
  <arg name="rate" default="2.0" description="Speed, in multiples of real time"/>
  <arg name="rviz_config" default="$(find-pkg-share spectral_slam_ros)/config/drone.rviz"
       description="RViz's configuration"/>

  <include file="$(find-pkg-share spectral_slam_ros)/launch/plaza.launch.xml"/>
</launch>
