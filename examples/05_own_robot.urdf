<?xml version="1.0"?>
<!-- An example of an arm with three joints. Its figures are made up. -->
<robot name="my_arm">
  <link name="base"/>
  <joint name="waist" type="revolute">
    <parent link="base"/><child link="column"/><axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" velocity="2" effort="40"/>
  </joint>
  <link name="column"><inertial>
    <mass value="2"/><origin xyz="0 0 0.15"/>
    <inertia ixx="0.02" ixy="0" ixz="0" iyy="0.02" iyz="0" izz="0.003"/>
  </inertial></link>
  <joint name="shoulder" type="revolute">
    <parent link="column"/><child link="upper_arm"/><axis xyz="0 1 0"/>
    <origin xyz="0 0 0.3"/>
    <limit lower="-1.8" upper="0.2" velocity="2" effort="40"/>
  </joint>
  <link name="upper_arm"><inertial>
    <mass value="1.5"/><origin xyz="0.15 0 0"/>
    <inertia ixx="0.002" ixy="0" ixz="0" iyy="0.012" iyz="0" izz="0.012"/>
  </inertial></link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><axis xyz="0 1 0"/>
    <origin xyz="0.3 0 0"/>
    <limit lower="0.2" upper="2.6" velocity="2" effort="20"/>
  </joint>
  <link name="forearm"><inertial>
    <mass value="1"/><origin xyz="0.15 0 0"/>
    <inertia ixx="0.001" ixy="0" ixz="0" iyy="0.008" iyz="0" izz="0.008"/>
  </inertial></link>
  <joint name="flange" type="fixed">
    <parent link="forearm"/><child link="hand"/>
    <origin xyz="0.3 0 0"/>
  </joint>
  <link name="hand"/>
</robot>
