# Parameters of range_slam. Copy this file, and pass it as params_file:=... to slam.launch.xml or as
# --params to the commands. It overrules the launch arguments and the driver preset, which is why
# their parameters are commented out. docs/reference.md lists them all.
/**:
  ros__parameters:
    # Frames, as in REP 105. The node publishes map -> odom.
    map_frame: map
    odom_frame: odom
    base_frame: base_link
    transform_publish_period: 0.02  # s; 0 turns the transform off
    transform_timeout: 0.2  # s by which it is post-dated

    # The map. An existing file is loaded; in mapping mode the run adds to it.
    # mode: mapping  # or localization
    # map_file_name: /home/robot/site.yaml
    # beacons_file: /home/robot/survey.csv  # beacon,x,y[,z]; sets the frame of a new map
    # initial_pose: [0.0, 0.0, 0.0]  # x, y and yaw, if the last pose does not fit
    map_save_period: 30.0  # s

    # The robot and the site. Noise levels, gyro bias and range scale come from the data.
    scale_from: wheels  # or ranges, if the radios are the truer
    # motion: auto  # or planar, spatial
    # tag_frame: uwb_link  # takes the lever arm from TF
    # tag_offset: [0.2, 0.0]  # m from base_frame; estimated if left out
    # tag_height: 0.5  # m above the floor
    # range_delay: 0.1  # s by which the ranges are stamped late; estimated if left out
    # beacon_heights: ["A1=2.5", "A2=2.5"]  # m above the floor; estimated if left out

    # The inputs. config/drivers has these for the common radios.
    # odom_topic: odom  # "" takes the odometry from TF
    # odometry: auto  # or required, none
    # range_topics: [ranges]
    # tag: "7"  # the robot's own, where several robots share the topics
