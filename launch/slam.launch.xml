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
    <choice value="standard"/>
    <choice value="terabee"/>
    <choice value="tiers"/>
    <choice value="tiers_float"/>
  </arg>
  <arg name="params_file" default="$(find-pkg-share spectral_slam_ros)/config/range_slam.yaml"
       description="Parameters; they overrule the preset and these arguments"/>
  <arg name="mode" default="mapping" description="mapping or localization"/>
  <arg name="map_file_name" default="" description="The map to load if it exists, and to save to"/>
  <arg name="odom_topic" default="odom" description="The odometry topic"/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock"/>
  <arg name="rviz" default="false" description="Start RViz"/>

  <node pkg="spectral_slam_ros" exec="range_slam" name="range_slam" output="screen">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param name="mode" value="$(var mode)"/>
    <param name="map_file_name" value="$(var map_file_name)" type="str"/>
    <param name="odom_topic" value="$(var odom_topic)" type="str"/>
    <param from="$(find-pkg-share spectral_slam_ros)/config/drivers/$(var driver).yaml"/>
    <param from="$(var params_file)"/>
  </node>

  <node if="$(var rviz)" pkg="rviz2" exec="rviz2" output="screen"
        args="-d $(find-pkg-share spectral_slam_ros)/config/slam.rviz">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
