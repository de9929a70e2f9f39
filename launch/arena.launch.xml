<!-- A simulated robot explores at full speed, learns from its pixels, then drives to the blue wall
     in real time, while range_slam maps the same run. For another try:
       ros2 service call /arena/scatter std_srvs/srv/Trigger
       ros2 service call /planner/enable std_srvs/srv/SetBool "{data: true}" -->
<launch>
  <arg name="steps" default="20000" description="Steps of exploration"/>
  <arg name="seed" default="0" description="Of the arena's noise and of the exploration"/>
  <arg name="rviz" default="true" description="Start RViz"/>

  <!-- First, so that nothing has been started if it is not installed. -->
  <node if="$(var rviz)" pkg="rviz2" exec="rviz2" output="screen"
        args="-d $(find-pkg-share spectral_slam_ros)/config/arena.rviz">
    <param name="use_sim_time" value="true"/>
  </node>

  <node pkg="spectral_slam_ros" exec="arena" name="arena" output="screen">
    <param name="lockstep" value="true"/>
    <param name="lockstep_steps" value="$(var steps)"/>
    <param name="seed" value="$(var seed)"/>
  </node>

  <!-- The learner and the planner go by the images' stamps, and need no clock. -->
  <node pkg="spectral_slam_ros" exec="psr_learner" name="psr_learner" output="screen"/>

  <node pkg="spectral_slam_ros" exec="planner" name="planner" output="screen">
    <param name="enabled" value="true"/>
    <param name="explore" value="true"/>
    <param name="explore_steps" value="$(var steps)"/>
    <param name="seed" value="$(var seed)"/>
  </node>

  <node pkg="spectral_slam_ros" exec="range_slam" name="range_slam" output="screen">
    <param name="use_sim_time" value="true"/>
  </node>
</launch>
