<?xml version="1.0"?>
<!-- Franka Research 3 up to its flange. Figures from the FR3 model in franka-sim;
     limits from Franka Robotics' franka_description and libfranka. -->
<robot name="fr3">
  <link name="link0"/>
  <joint name="joint1" type="revolute">
    <parent link="link0"/><child link="link1"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 0.333" rpy="0 0 0"/>
    <limit lower="-2.7437" upper="2.7437" velocity="2.62" effort="87"/>
    <position_based_velocity_limits deceleration_limit="6.0" velocity_offset="0.3"/>
  </joint>
  <link name="link1"><inertial>
    <mass value="2.9274653454"/><origin xyz="4.128e-07 -0.0181251324 -0.038603597"/>
    <inertia ixx="0.0239273164851" ixy="1.33179034557e-05" ixz="-0.000114047749186" iyy="0.0224821613276" iyz="-0.00199503206282" izz="0.00635009825853"/>
  </inertial></link>
  <joint name="joint2" type="revolute">
    <parent link="link1"/><child link="link2"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 0" rpy="-1.5707963267948966 0 0"/>
    <limit lower="-1.7837" upper="1.7837" velocity="2.62" effort="87"/>
    <position_based_velocity_limits deceleration_limit="2.585" velocity_offset="0.2"/>
  </joint>
  <link name="link2"><inertial>
    <mass value="2.9355370338"/><origin xyz="0.0031828864 -0.0743221644 0.0088146084"/>
    <inertia ixx="0.0419389462576" ixy="0.000202573315211" ixz="0.00407778422718" iyy="0.0251451488501" iyz="-0.00422521580066" izz="0.0617021447289"/>
  </inertial></link>
  <joint name="joint3" type="revolute">
    <parent link="link2"/><child link="link3"/><axis xyz="0 0 1"/>
    <origin xyz="0 -0.316 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="-2.9007" upper="2.9007" velocity="2.62" effort="87"/>
    <position_based_velocity_limits deceleration_limit="3.5" velocity_offset="0.2"/>
  </joint>
  <link name="link3"><inertial>
    <mass value="2.2449013699"/><origin xyz="0.0407015686 -0.0048200565 -0.0289730823"/>
    <inertia ixx="0.0241014254724" ixy="0.00240469455904" ixz="-0.00285626927011" iyy="0.0197405326671" iyz="-0.00210421268389" izz="0.0190444944822"/>
  </inertial></link>
  <joint name="joint4" type="revolute">
    <parent link="link3"/><child link="link4"/><axis xyz="0 0 1"/>
    <origin xyz="0.0825 0 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="-3.0421" upper="-0.1518" velocity="2.62" effort="87"/>
    <position_based_velocity_limits deceleration_limit="4.0" velocity_offset="0.3"/>
  </joint>
  <link name="link4"><inertial>
    <mass value="2.6155955791"/><origin xyz="-0.0459100965 0.063049296 -0.0085187868"/>
    <inertia ixx="0.0345299832191" ixy="0.0132255226598" ixz="0.0101514299848" iyy="0.028881621933" iyz="-0.00097628338707" izz="0.0412547117115"/>
  </inertial></link>
  <joint name="joint5" type="revolute">
    <parent link="link4"/><child link="link5"/><axis xyz="0 0 1"/>
    <origin xyz="-0.0825 0.384 0" rpy="-1.5707963267948966 0 0"/>
    <limit lower="-2.8065" upper="2.8065" velocity="5.26" effort="12"/>
    <position_based_velocity_limits deceleration_limit="17.0" velocity_offset="0.35"/>
  </joint>
  <link name="link5"><inertial>
    <mass value="2.3271207594"/><origin xyz="-0.0016039605 0.0292536262 -0.097296599"/>
    <inertia ixx="0.0516102784637" ixy="-0.00571517338778" ixz="-0.00356731676259" iyy="0.0478772971337" iyz="0.0106739851085" izz="0.0164236255794"/>
  </inertial></link>
  <joint name="joint6" type="revolute">
    <parent link="link5"/><child link="link6"/><axis xyz="0 0 1"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="0.5445" upper="4.5169" velocity="4.18" effort="12"/>
    <position_based_velocity_limits deceleration_limit="5.5" velocity_offset="0.35"/>
  </joint>
  <link name="link6"><inertial>
    <mass value="1.8170376524"/><origin xyz="0.0597131221 -0.0410294666 -0.0101692726"/>
    <inertia ixx="0.00541233359438" ixy="0.00619345636029" ixz="0.00142192893061" iyy="0.0140583295455" iyz="-0.00131407537411" izz="0.0160808179242"/>
  </inertial></link>
  <joint name="joint7" type="revolute">
    <parent link="link6"/><child link="link7"/><axis xyz="0 0 1"/>
    <origin xyz="0.088 0 0" rpy="1.5707963267948966 0 0"/>
    <limit lower="-3.0159" upper="3.0159" velocity="5.26" effort="12"/>
    <position_based_velocity_limits deceleration_limit="17.0" velocity_offset="0.35"/>
  </joint>
  <link name="link7"><inertial>
    <mass value="0.6271432862"/><origin xyz="0.0045225817 0.0086261921 -0.0161633251"/>
    <inertia ixx="0.000210923891501" ixy="-2.43329911446e-05" ixz="4.56448039378e-05" iyy="0.000177185680024" iyz="8.74407022323e-05" izz="5.99319059966e-05"/>
  </inertial></link>
  <joint name="hand_mount" type="fixed">
    <parent link="link7"/><child link="hand"/>
    <origin xyz="0 0 0.107" rpy="0 0 0"/>
  </joint>
  <link name="hand"/>
</robot>
