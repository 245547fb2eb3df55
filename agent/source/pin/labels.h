/* Matches an engine's containers with the pins, and pins those that have a label for it. */
#pragma once

#include "source/pin/containers.h"

/* For when the engine has just listed them. */
void cw_labels_review(struct cw_containers *containers);
