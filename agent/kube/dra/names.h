/* Our driver's name, and the names that dra-driver-cpu's claims use. */
#pragma once

#define CW_DRA_DRIVER "cpuwarden"
#define CW_DRA_OTHER_DRIVER "dra.cpu"
#define CW_DRA_API "/apis/resource.k8s.io/v1"
#define CW_DRA_CAPACITY "dra.cpu/cpu"
/* Three digits follow: the NUMA node. */
#define CW_DRA_DEVICE_PREFIX "cpudevnuma"
