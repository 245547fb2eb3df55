- target: unit/feed
  cpuset: 4-7
  mems: local
  thread: ["rx-*=own,fifo:80", "log=7", "*=rest"]
- target: vm/router
  cpus: 2
  mems: 0-1
  thread: "IO *=mixed; worker=any"
