<!-- Range-only SLAM on a robot: odometry and ranges in, map -> odom out. -->
<launch>
  <arg name="driver" default="standard" description="A preset from config/drivers">
    <choice value="bitcraze"/>
    <choice value="dwm1001"/>
    <choice value="gtec"/>
    <choice value="marvelmind"/>
    <choice value="mrpt"/>
    <choice value="nooploop_nodeframe2"/>
    <choice value="nooploop_nodeframe3"/>
    <choice value="nooploop_tagframe0"/>
    <choice value="p440"/>
    <choice value="standard"/>
    <choice value="terabee"/>
    <choice value="tiers"/>
    <choice value="tiers_float"/>
    <choice value="uwb_ros"/>
  </arg>
  <arg name="params_file" default="$(find-pkg-share spectral_slam_ros)/config/range_slam.yaml"
       description="Parameters; they overrule the preset and these arguments"/>
  <arg name="namespace" default="" description="The robot's namespace, which also gets its own TF"/>
  <arg name="mode" default="mapping" description="mapping or localization"/>
  <arg name="map_file_name" default="" description="The map to load if it exists, and to save to"/>
  <arg name="beacons_file" default="" description="Surveyed beacons, which set a new map's frame"/>
  <arg name="tag" default="" description="The robot's own tag, or several with commas"/>
  <arg name="odom_topic" default="odom" description="The odometry topic"/>
  <arg name="odometry" default="auto" description="auto, required or none"/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock"/>
  <arg name="rviz" default="false" description="Start RViz"/>
  <arg name="rviz_config" default="$(find-pkg-share spectral_slam_ros)/config/slam.rviz"
       description="RViz's configuration"/>

  <group>
    <push-ros-namespace namespace="$(var namespace)"/>
    <set_remap from="/tf" to="tf"/>
    <set_remap from="/tf_static" to="tf_static"/>

    <!-- First, so that nothing has been started if it is not installed. -->
    <node if="$(var rviz)" pkg="rviz2" exec="rviz2" output="screen" args="-d $(var rviz_config)">
      <param name="use_sim_time" value="$(var use_sim_time)"/>
    </node>

    <node pkg="spectral_slam_ros" exec="range_slam" name="range_slam" output="screen">
      <param name="use_sim_time" value="$(var use_sim_time)"/>
      <param name="mode" value="$(var mode)"/>
      <param name="map_file_name" value="$(var map_file_name)" type="str"/>
      <param name="beacons_file" value="$(var beacons_file)" type="str"/>
      <param name="tag" value="$(var tag)" type="str"/>
      <param name="odom_topic" value="$(var odom_topic)" type="str"/>
      <param name="odometry" value="$(var odometry)" type="str"/>
      <param from="$(find-pkg-share spectral_slam_ros)/config/drivers/$(var driver).yaml"/>
      <param from="$(var params_file)"/>
    </node>
  </group>
</launch>
