#include "report/exposition.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/identity.h"

void cw_metric_family(struct cw_exposition *writer, const char *name, const char *type,
		      const char *help)
{
	writer->name = name;
	evbuffer_add_printf(writer->out, "# HELP cpuwarden_%s %s\n# TYPE cpuwarden_%s %s\n", name,
			    help, name, type);
}

void cw_metric_single(struct cw_exposition *writer, const char *name, const char *type,
		      const char *help, uint64_t value)
{
	cw_metric_family(writer, name, type, help);
	evbuffer_add_printf(writer->out, "cpuwarden_%s %" PRIu64 "\n", name, value);
}

/*
 * Whether `text` starts with an escape that we could have made. systemd's, such as \x2d, are not.
 */
static bool looks_escaped(const char *text)
{
	char digits[3] = "";
	long byte;

	if (!cw_text_after(text, "\\x"))
		return false;
	(void)snprintf(digits, sizeof(digits), "%.2s", text + 2);
	byte = strtol(digits, NULL, 16);
	return byte < ' ' || byte > '~' || byte == '\\';
}

/* Escapes that a name already has are escaped again, or two names could map to one series. */
static void label_value(struct cw_exposition *writer, const char *value)
{
	char distinct[4 * CW_NAME_SIZE], *end = distinct;

	for (const char *c = value; *c && c < value + CW_NAME_SIZE - 1; c++) {
		*end++ = *c;
		if (looks_escaped(c))
			end = stpcpy(end, "x5c");
	}
	*end = '\0';
	/* Once a value is printable, only quotes and backslashes need escaping. */
	for (const char *c = CW_PRINTABLE(distinct); *c; c++)
		evbuffer_add_printf(writer->out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
}

static void series(struct cw_exposition *writer, const char *const *labels)
{
	evbuffer_add_printf(writer->out, "cpuwarden_%s", writer->name);
	for (size_t i = 0; labels[i]; i += 2) {
		evbuffer_add_printf(writer->out, "%c%s=\"", i ? ',' : '{', labels[i]);
		label_value(writer, labels[i + 1]);
		evbuffer_add_printf(writer->out, "\"");
	}
}

void cw_metric_sample(struct cw_exposition *writer, const char *const *labels, uint64_t value)
{
	series(writer, labels);
	evbuffer_add_printf(writer->out, "} %" PRIu64 "\n", value);
}

void cw_metric_seconds(struct cw_exposition *writer, const char *const *labels, uint64_t ns)
{
	series(writer, labels);
	evbuffer_add_printf(writer->out, "} %.9f\n", (double)ns / CW_SECOND);
}

void cw_metric_ratio(struct cw_exposition *writer, const char *const *labels, double ratio)
{
	series(writer, labels);
	evbuffer_add_printf(writer->out, "} %.4f\n", ratio);
}

/* A list of CPUs needs no escapes, and can be longer than a name. */
void cw_metric_cpus(struct cw_exposition *writer, const char *const *labels,
		    const struct cw_cpuset *cpus)
{
	series(writer, labels);
	evbuffer_add_printf(writer->out, ",cpus=\"%s\"} 1\n", CW_CPULIST(cpus));
}

void cw_metric_histogram(struct cw_exposition *writer, const char *kind,
			 const struct cw_histogram *data)
{
	char label[64] = "", braced[68] = "";
	uint64_t count = 0;

	if (kind) {
		snprintf(label, sizeof(label), "kind=\"%s\",", kind);
		snprintf(braced, sizeof(braced), "{kind=\"%s\"}", kind);
	}
	for (int i = 0; i < CW_HISTOGRAM_BUCKETS; i++) {
		char bound[32] = "+Inf";

		if (i < CW_HISTOGRAM_BUCKETS - 1)
			snprintf(bound, sizeof(bound), "%g",
				 (double)(CW_HISTOGRAM_FIRST_BOUND_NS << i) / CW_SECOND);
		count += data->buckets[i];
		evbuffer_add_printf(writer->out, "cpuwarden_%s_bucket{%sle=\"%s\"} %" PRIu64 "\n",
				    writer->name, label, bound, count);
	}
	evbuffer_add_printf(writer->out, "cpuwarden_%s_sum%s %.9f\n", writer->name, braced,
			    (double)data->sum_ns / CW_SECOND);
	evbuffer_add_printf(writer->out, "cpuwarden_%s_count%s %" PRIu64 "\n", writer->name, braced,
			    count);
}
