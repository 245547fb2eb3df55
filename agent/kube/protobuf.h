/* Ownership of protobuf-c's messages. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/cleanup.h"

/* The destructor of any pointer to an unpacked message. */
static inline void cw_protobuf_free(void *pointer)
{
	protobuf_c_message_free_unpacked(CW_TAKE_PTR(*(void **)pointer), NULL);
}
