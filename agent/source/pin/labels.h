/* Matches an engine's containers with the pins, and pins those whose labels ask for CPUs. */
#pragma once

#include "source/pin/containers.h"

/* Call when the engine has just listed its containers. */
void cw_labels_review(struct cw_containers *containers);
