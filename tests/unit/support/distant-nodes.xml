<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" allowed_cpuset="0x3" nodeset="0x101" complete_nodeset="0x101" allowed_nodeset="0x101">
    <object type="Package" os_index="5" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    </object>
    <object type="Package" os_index="4" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100">
      <object type="NUMANode" os_index="8" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x100" complete_nodeset="0x100"/>
    </object>
  </object>
  <distances2 type="NUMANode" nbobjs="2" kind="5" name="NUMALatency" indexing="os">
    <indexes length="4">0 8 </indexes>
    <u64values length="12">10 21 32 10 </u64values>
  </distances2>
</topology>
