/* The numbers that Kubernetes settings are written in. All return 0, -EINVAL or -ERANGE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A resource quantity ("2", "500m", "2e0", "1Gi") in thousandths, rounded up. Never negative. */
int cw_quantity_parse_milli(const char *text, int64_t *milli);

/* A resource quantity in whole units, such as bytes of memory, rounded up. */
int cw_quantity_parse(const char *text, int64_t *units);

/* A Go duration ("10s", "1h30m", "250ms") in microseconds. */
int cw_duration_parse(const char *text, int64_t *microseconds);

/* A Go boolean: 1 t T true True TRUE, or 0 f F false False FALSE. */
int cw_boolean_parse(const char *text, bool *value);
