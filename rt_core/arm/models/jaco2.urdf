<?xml version="1.0"?>
<!-- Kinova Jaco2, 7 joints with a spherical wrist (j2s7s300), with its hand but no fingers.
     Figures from Kinova's kinova-ros. -->
<robot name="jaco2">
  <link name="link0"/>
  <joint name="joint1" type="continuous">
    <parent link="link0"/><child link="link1"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 0.15675" rpy="0 3.141592653589793 0"/>
    <limit velocity="0.628318530718" effort="40"/>
  </joint>
  <link name="link1"><inertial>
    <mass value="0.7477"/><origin xyz="0 -0.002 -0.0605"/>
    <inertia ixx="0.00152031725204" ixy="0" ixz="0" iyy="0.00152031725204" iyz="0" izz="0.00059816"/>
  </inertial></link>
  <joint name="joint2" type="revolute">
    <parent link="link1"/><child link="link2"/><axis xyz="0 0 1"/>
    <origin xyz="0 0.0016 -0.11875" rpy="-1.5707963267948966 0 3.141592653589793"/>
    <limit lower="0.820304748437" upper="5.46288055874" velocity="0.628318530718" effort="80"/>
  </joint>
  <link name="link2"><inertial>
    <mass value="0.8447"/><origin xyz="0 -0.103563213 0"/>
    <inertia ixx="0.00247073761701" ixy="0" ixz="0" iyy="0.000380115" iyz="0" izz="0.00247073761701"/>
  </inertial></link>
  <joint name="joint3" type="continuous">
    <parent link="link2"/><child link="link3"/><axis xyz="0 0 1"/>
    <origin xyz="0 -0.205 0" rpy="-1.5707963267948966 0 0"/>
    <limit velocity="0.628318530718" effort="40"/>
  </joint>
  <link name="link3"><inertial>
    <mass value="0.8447"/><origin xyz="0 0 -0.1022447445"/>
    <inertia ixx="0.00247073761701" ixy="0" ixz="0" iyy="0.00247073761701" iyz="0" izz="0.000380115"/>
  </inertial></link>
  <joint name="joint4" type="revolute">
    <parent link="link3"/><child link="link4"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 -0.205" rpy="1.5707963267948966 0 3.141592653589793"/>
    <limit lower="0.523598775598" upper="5.75958653158" velocity="0.628318530718" effort="40"/>
  </joint>
  <link name="link4"><inertial>
    <mass value="0.6763"/><origin xyz="0 0.081 -0.0086"/>
    <inertia ixx="0.00142022431908" ixy="0" ixz="0" iyy="0.000304335" iyz="0" izz="0.00142022431908"/>
  </inertial></link>
  <joint name="joint5" type="continuous">
    <parent link="link4"/><child link="link5"/><axis xyz="0 0 1"/>
    <origin xyz="0 0.2073 -0.0114" rpy="-1.5707963267948966 0 3.141592653589793"/>
    <limit velocity="0.837758040957" effort="20"/>
  </joint>
  <link name="link5"><inertial>
    <mass value="0.463"/><origin xyz="0 0.0028848942 -0.0541932613"/>
    <inertia ixx="0.0004321316048" ixy="0" ixz="0" iyy="0.0004321316048" iyz="0" izz="9.26e-05"/>
  </inertial></link>
  <joint name="joint6" type="revolute">
    <parent link="link5"/><child link="link6"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 -0.10375" rpy="1.5707963267948966 0 3.141592653589793"/>
    <limit lower="1.1344640138" upper="5.14872129338" velocity="0.837758040957" effort="20"/>
  </joint>
  <link name="link6"><inertial>
    <mass value="0.463"/><origin xyz="0 0.0497208855 -0.0028562765"/>
    <inertia ixx="0.0004321316048" ixy="0" ixz="0" iyy="9.26e-05" iyz="0" izz="0.0004321316048"/>
  </inertial></link>
  <joint name="joint7" type="continuous">
    <parent link="link6"/><child link="link7"/><axis xyz="0 0 1"/>
    <origin xyz="0 0.10375 0" rpy="-1.5707963267948966 0 3.141592653589793"/>
    <limit velocity="0.837758040957" effort="20"/>
  </joint>
  <link name="link7"><inertial>
    <mass value="0.99"/><origin xyz="0 0 -0.06"/>
    <inertia ixx="0.0003453236187" ixy="0" ixz="0" iyy="0.0003453236187" iyz="0" izz="0.0005816"/>
  </inertial></link>
  <joint name="hand_mount" type="fixed">
    <parent link="link7"/><child link="hand"/>
    <origin xyz="0 0 -0.16" rpy="3.141592653589793 0 1.5707963267948966"/>
  </joint>
  <link name="hand"/>
</robot>
