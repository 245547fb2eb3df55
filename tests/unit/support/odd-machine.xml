<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x37" complete_cpuset="0x3f" allowed_cpuset="0x1" nodeset="0x100,,0x6" complete_nodeset="0x100,,0x6" allowed_nodeset="0x2">
    <object type="Package" cpuset="0x3" complete_cpuset="0x3" nodeset="0x6" complete_nodeset="0x6">
      <object type="NUMANode" os_index="2" cpuset="0x3" complete_cpuset="0x3" nodeset="0x4" complete_nodeset="0x4"/>
      <object type="NUMANode" os_index="1" cpuset="0x3" complete_cpuset="0x3" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="L3Cache" os_index="7" cpuset="0x3" complete_cpuset="0x3" nodeset="0x6" complete_nodeset="0x6" cache_size="1024" depth="3" cache_type="0">
        <object type="Core" os_index="9" cpuset="0x3" complete_cpuset="0x3" nodeset="0x6" complete_nodeset="0x6">
          <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x6" complete_nodeset="0x6"/>
          <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x6" complete_nodeset="0x6"/>
        </object>
      </object>
      <object type="PCIDev" pci_busid="0001:3b:00.0" pci_type="0200 [1af4:1000] [1af4:0001] 00"/>
    </object>
    <object type="Package" cpuset="0x4" complete_cpuset="0xc" nodeset="0x100,,0x0" complete_nodeset="0x100,,0x0">
      <object type="NUMANode" os_index="72" cpuset="0x4" complete_cpuset="0xc" nodeset="0x100,,0x0" complete_nodeset="0x100,,0x0"/>
      <object type="L3Cache" os_index="3" cpuset="0x4" complete_cpuset="0xc" nodeset="0x100,,0x0" complete_nodeset="0x100,,0x0" cache_size="1024" depth="3" cache_type="0">
        <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x100,,0x0" complete_nodeset="0x100,,0x0"/>
      </object>
      <object type="PCIDev" pci_busid="0000:3b:00.0" pci_type="0200 [1af4:1000] [1af4:0001] 00">
        <object type="OSDev" name="eth0" osdev_type="2"/>
      </object>
    </object>
    <object type="Package" cpuset="0x30" complete_cpuset="0x30" nodeset="0x0" complete_nodeset="0x0">
      <object type="PU" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x0" complete_nodeset="0x0"/>
      <object type="PU" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x0" complete_nodeset="0x0"/>
    </object>
    <object type="PCIDev" pci_busid="0000:00:02.0" pci_type="0300 [1234:1111] [1af4:1100] 02"/>
  </object>
</topology>
