<?xml version="1.0"?>
<!-- An example of a single worn joint. Its figures are made up. -->
<robot name="ankle">
  <link name="shank"/>
  <joint name="ankle" type="revolute">
    <parent link="shank"/><child link="foot"/><axis xyz="0 1 0"/>
    <origin xyz="0 0 0.5"/>
    <limit lower="-0.5" upper="0.9" velocity="10" effort="60"/>
  </joint>
  <link name="foot"><inertial>
    <mass value="0.6"/><origin xyz="0.08 0 0"/>
    <inertia ixx="0.02" ixy="0" ixz="0" iyy="0.02" iyz="0" izz="0.001"/>
  </inertial></link>
  <joint name="cuff_mount" type="fixed">
    <parent link="foot"/><child link="cuff"/>
    <origin xyz="0.22 0 0"/>
  </joint>
  <link name="cuff"/>
</robot>
