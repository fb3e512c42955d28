<?xml version="1.0"?>
<!-- An example of a single worn joint. Its figures are made up. -->
<robot name="knee">
  <link name="thigh"/>
  <joint name="knee" type="revolute">
    <parent link="thigh"/><child link="shank"/><axis xyz="0 1 0"/>
    <origin xyz="0 0 0.5"/>
    <limit lower="-0.1" upper="1.9" velocity="6" effort="40"/>
  </joint>
  <link name="shank"><inertial>
    <mass value="1.5"/><origin xyz="0 0 -0.2"/>
    <inertia ixx="0.02" ixy="0" ixz="0" iyy="0.02" iyz="0" izz="0.001"/>
  </inertial></link>
  <joint name="cuff_mount" type="fixed">
    <parent link="shank"/><child link="cuff"/>
    <origin xyz="0 0 -0.35"/>
  </joint>
  <link name="cuff"/>
</robot>
