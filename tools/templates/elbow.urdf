<?xml version="1.0"?>
<!-- An example of a single worn joint. Its figures are made up. -->
<robot name="elbow">
  <link name="upper_arm"/>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><axis xyz="0 1 0"/>
    <origin xyz="0 0 0.5"/>
    <limit lower="-0.1" upper="2.4" velocity="6" effort="15"/>
  </joint>
  <link name="forearm"><inertial>
    <mass value="0.8"/><origin xyz="0 0 -0.12"/>
    <inertia ixx="0.02" ixy="0" ixz="0" iyy="0.02" iyz="0" izz="0.001"/>
  </inertial></link>
  <joint name="cuff_mount" type="fixed">
    <parent link="forearm"/><child link="cuff"/>
    <origin xyz="0 0 -0.25"/>
  </joint>
  <link name="cuff"/>
</robot>
