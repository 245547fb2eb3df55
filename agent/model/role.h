/* What an agent does on its node. It is settled at the start. */
#pragma once

#include <stdbool.h>

enum cw_role {
	CW_ROLE_ALLOCATE, /* it gives out the CPUs */
	CW_ROLE_FOLLOW,   /* it enforces what kubelet has given out */
	CW_ROLE_OBSERVE,  /* it reports where the kernel differs from what kubelet has given out */
	CW_ROLE_REHEARSE, /* it reports what it would give out, but gives out nothing */
};

static inline enum cw_role cw_role_of(bool follows_kubelet, bool writes)
{
	if (follows_kubelet)
		return writes ? CW_ROLE_FOLLOW : CW_ROLE_OBSERVE;
	return writes ? CW_ROLE_ALLOCATE : CW_ROLE_REHEARSE;
}

static inline bool cw_role_follows_kubelet(enum cw_role role)
{
	return role == CW_ROLE_FOLLOW || role == CW_ROLE_OBSERVE;
}

static inline bool cw_role_writes(enum cw_role role)
{
	return role == CW_ROLE_ALLOCATE || role == CW_ROLE_FOLLOW;
}
