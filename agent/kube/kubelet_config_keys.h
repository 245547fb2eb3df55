/* Reads our keys from the body of a KubeletConfiguration, wherever that was found. */
#pragma once

#include "base/document.h"
#include "kube/kubelet_config.h"

/* The first of our keys in `tree`, at any depth. */
struct cw_field cw_kubelet_keys_find(struct cw_field tree);

/* Looks for misspelt or misplaced keys, which would otherwise be ignored like any unknown key. */
int cw_kubelet_keys_check(struct cw_field body, struct cw_error *error);

int cw_kubelet_keys_read(struct cw_kubelet_config *config, struct cw_field body,
			 struct cw_error *error);

/* Sets a value that the file does not spell out, but that `cause` leads to. */
int cw_kubelet_keys_imply(struct cw_kubelet_config *config, enum cw_kubelet_key key,
			  const char *name, const char *value, struct cw_field cause,
			  struct cw_error *error);
