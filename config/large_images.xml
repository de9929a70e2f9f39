<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared memory holds half a VGA frame, and the rest has to be sent again. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
