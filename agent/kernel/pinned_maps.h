/* The directory that our maps are pinned in: PIN_DIR/v<layout>/<map>. */
#pragma once

#include "base/error.h"

/* Whether cw_pinned_maps_prepare() can work. Changes nothing. */
int cw_pinned_maps_check(const char *pin_dir, struct cw_error *error);

/*
 * Makes the directory, mounting the BPF file system at its usual place if that is missing. Returns
 * a descriptor that keeps other agents out of it until it is closed.
 */
int cw_pinned_maps_prepare(const char *pin_dir, struct cw_error *error);

/* Only locks the directory. Returns the descriptor, or -EBUSY if an agent is using it. */
int cw_pinned_maps_lock(const char *pin_dir, struct cw_error *error);

/* Returns a descriptor for a pinned map, or -errno. */
int cw_pinned_maps_open(const char *pin_dir, const char *name);

/* Pins a map in place of any other, with no moment at which the name is missing. */
int cw_pinned_maps_replace(const char *pin_dir, const char *name, int map_fd,
			   struct cw_error *error);

/* Keeps a text until the next boot, as a map of one entry. The caller frees what is loaded. */
int cw_pinned_maps_save_text(const char *pin_dir, const char *name, const char *text,
			     struct cw_error *error);
int cw_pinned_maps_load_text(const char *pin_dir, const char *name, char **text);
void cw_pinned_maps_drop(const char *pin_dir, const char *name);

/* Calls `visit` with each map of that name that another layout has, and with `argument`. */
void cw_pinned_maps_visit_others(const char *pin_dir, const char *name,
				 void (*visit)(int map_fd, int argument), int argument);
int cw_pinned_maps_remove_others(const char *pin_dir, struct cw_error *error);

/* Removes the pins of every layout, and then the directory if it is empty. */
int cw_pinned_maps_remove(const char *pin_dir, struct cw_error *error);
