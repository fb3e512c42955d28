<?xml version="1.0"?>
<!-- Franka Emika Panda up to its flange. Figures from example-robot-data's panda_description;
     limits as in Franka Robotics' franka_description. -->
<robot name="panda">
  <link name="link0"/>
  <joint name="joint1" type="revolute">
    <parent link="link0"/><child link="link1"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 0.333" rpy="0 0 0"/>
    <limit lower="-2.8973" upper="2.8973" velocity="2.175" effort="87"/>
  </joint>
  <link name="link1"><inertial>
    <mass value="4.970684"/><origin xyz="0.003875 0.002081 -0.04762"/>
    <inertia ixx="0.70337" ixy="-0.000139" ixz="0.006772" iyy="0.70661" iyz="0.019169" izz="0.009117"/>
  </inertial></link>
  <joint name="joint2" type="revolute">
    <parent link="link1"/><child link="link2"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 0" rpy="-1.5707963267948966 0 0"/>
    <limit lower="-1.7628" upper="1.7628" velocity="2.175" effort="87"/>
  </joint>
  <link name="link2"><inertial>
    <mass value="0.646926"/><origin xyz="-0.003141 -0.02872 0.003495"/>
    <inertia ixx="0.007962" ixy="-0.003925" ixz="0.010254" iyy="0.02811" iyz="0.000704" izz="0.025995"/>
  </inertial></link>
  <joint name="joint3" type="revolute">
    <parent link="link2"/><child link="link3"/><axis xyz="0 0 1"/>
    <origin xyz="0 -0.316 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="-2.8973" upper="2.8973" velocity="2.175" effort="87"/>
  </joint>
  <link name="link3"><inertial>
    <mass value="3.228604"/><origin xyz="0.027518 0.039252 -0.066502"/>
    <inertia ixx="0.037242" ixy="-0.004761" ixz="-0.011396" iyy="0.036155" iyz="-0.012805" izz="0.01083"/>
  </inertial></link>
  <joint name="joint4" type="revolute">
    <parent link="link3"/><child link="link4"/><axis xyz="0 0 1"/>
    <origin xyz="0.0825 0 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="-3.0718" upper="-0.0698" velocity="2.175" effort="87"/>
  </joint>
  <link name="link4"><inertial>
    <mass value="3.587895"/><origin xyz="-0.05317 0.104419 0.027454"/>
    <inertia ixx="0.025853" ixy="0.007796" ixz="-0.001332" iyy="0.019552" iyz="0.008641" izz="0.028323"/>
  </inertial></link>
  <joint name="joint5" type="revolute">
    <parent link="link4"/><child link="link5"/><axis xyz="0 0 1"/>
    <origin xyz="-0.0825 0.384 0" rpy="-1.5707963267948966 0 0"/>
    <limit lower="-2.8973" upper="2.8973" velocity="2.61" effort="12"/>
  </joint>
  <link name="link5"><inertial>
    <mass value="1.225946"/><origin xyz="-0.011953 0.041065 -0.038437"/>
    <inertia ixx="0.035549" ixy="-0.002117" ixz="-0.004037" iyy="0.029474" iyz="0.000229" izz="0.008627"/>
  </inertial></link>
  <joint name="joint6" type="revolute">
    <parent link="link5"/><child link="link6"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="-0.0175" upper="3.7525" velocity="2.61" effort="12"/>
  </joint>
  <link name="link6"><inertial>
    <mass value="1.666555"/><origin xyz="0.060149 -0.014117 -0.010517"/>
    <inertia ixx="0.001964" ixy="0.000109" ixz="-0.001158" iyy="0.004354" iyz="0.000341" izz="0.005433"/>
  </inertial></link>
  <joint name="joint7" type="revolute">
    <parent link="link6"/><child link="link7"/><axis xyz="0 0 1"/>
    <origin xyz="0.088 0 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="-2.8973" upper="2.8973" velocity="2.61" effort="12"/>
  </joint>
  <link name="link7"><inertial>
    <mass value="0.735522"/><origin xyz="0.010517 -0.004252 0.061597"/>
    <inertia ixx="0.012516" ixy="-0.000428" ixz="-0.001196" iyy="0.010027" iyz="-0.000741" izz="0.004815"/>
  </inertial></link>
  <joint name="hand_mount" type="fixed">
    <parent link="link7"/><child link="hand"/>
    <origin xyz="0 0 0.107" rpy="0 0 0"/>
  </joint>
  <link name="hand"/>
</robot>
