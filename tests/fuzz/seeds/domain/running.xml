<domstatus state='running' reason='booted' pid='4242'>
  <domain type='kvm' id='3'>
    <name>router</name>
    <memory unit='KiB'>1048576</memory>
    <memoryBacking><hugepages><page size='2048' unit='KiB'/></hugepages></memoryBacking>
    <vcpu placement='static' cpuset='2-7,^4' current='2'>4</vcpu>
    <cputune><vcpupin vcpu='0' cpuset='2'/><vcpupin vcpu='1' cpuset='3'/></cputune>
    <numatune><memory mode='strict' nodeset='0'/></numatune>
    <cpu><topology sockets='1' cores='2' threads='2'/></cpu>
  </domain>
</domstatus>
