<!-- Learn from a robot's camera, and drive by it. The planner starts disabled. -->
<launch>
  <arg name="image_topic" default="image" description="Image or CompressedImage"/>
  <arg name="command_topic" default="cmd_vel" description="The base's command topic"/>
  <arg name="stamped" default="false" description="Always send TwistStamped, whatever the base subscribes to"/>
  <arg name="model_file" default="" description="The model to serve if it exists, or to save to"/>
  <arg name="params_file" default="$(find-pkg-share spectral_slam_ros)/config/psr.yaml"
       description="Parameters; they overrule these arguments"/>
  <arg name="namespace" default="" description="The robot's namespace"/>
  <arg name="learner" default="true" description="Run the learner on this computer"/>
  <arg name="planner" default="true" description="Run the planner on this computer"/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock"/>

  <group>
    <push-ros-namespace namespace="$(var namespace)"/>

    <node if="$(var learner)" pkg="spectral_slam_ros" exec="psr_learner" name="psr_learner" output="screen">
      <param name="use_sim_time" value="$(var use_sim_time)"/>
      <param name="image_topic" value="$(var image_topic)" type="str"/>
      <param name="command_topic" value="$(var command_topic)" type="str"/>
      <param name="model_file" value="$(var model_file)" type="str"/>
      <param from="$(var params_file)"/>
    </node>

    <node if="$(var planner)" pkg="spectral_slam_ros" exec="planner" name="planner" output="screen">
      <param name="use_sim_time" value="$(var use_sim_time)"/>
      <param name="image_topic" value="$(var image_topic)" type="str"/>
      <param name="command_topic" value="$(var command_topic)" type="str"/>
      <param name="stamped" value="$(var stamped)"/>
      <param from="$(var params_file)"/>
    </node>
  </group>
</launch>
