#include "support/scratch.h"

#include <locale.h>
#include <math.h>
#include <wchar.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "cli/top/view.h"

static struct cw_topology topology;
static struct cw_top_sample before, after;

static int clear(CW_UNUSED void **state)
{
	json_decref(before.status);
	json_decref(after.status);
	json_decref(after.events);
	before = after = (struct cw_top_sample){ 0 };
	return 0;
}

/* Two threads to a core, n and n + cores, and core 0 reserved. Samples are two seconds apart. */
static void build_machine(int cores, int per_l3, int per_node)
{
	char reserved[32];

	clear(NULL);
	topology = (struct cw_topology){ 0 };
	for (int cpu = 0; cpu < 2 * cores; cpu++) {
		int core = cpu % cores, node = core / per_node;

		cw_cpuset_add(&topology.online, cpu);
		topology.cpus[cpu] = (struct cw_cpu){ core, node, node, core / per_l3 };
		after.load.busy[cpu] = cpu * 10 % 101;
		after.load.idle[cpu] = 100 - after.load.busy[cpu];
	}
	before.load.online = after.load.online = topology.online;
	snprintf(reserved, sizeof(reserved), "0,%d", cores);
	before.status =
		json_pack("{ss ss s[]}", "mode", "enforcing", "reserved", reserved, "containers");
	after.status = json_deep_copy(before.status);
	after.events = json_array();
	after.taken_ns = 2 * CW_SECOND;
}

static json_t *add_to(struct cw_top_sample *sample, const char *pod, const char *cpus, double host)
{
	json_t *container =
		json_pack("{ss ss ss ss ss sb s{sf sf sf} si sf}", "namespace", "n", "pod", pod,
			  "name", "c", "cpus", cpus, "cgroup", cpus, "exclusive", true,
			  "stolen_seconds", "container", 0.0, "host", host, "kernel", host / 100,
			  "interrupts", (int)(host * 1e5), "interrupt_seconds", host / 1e4);

	assert_int_equal(json_array_append_new(cw_json_at(sample->status, "containers"), container),
			 0);
	return container;
}

/* A container that loses `rate` seconds a second to the host. */
static json_t *add(const char *pod, const char *cpus, double rate)
{
	add_to(&before, pod, cpus, 1);
	return add_to(&after, pod, cpus, 1 + 2 * rate);
}

static void add_event(const json_t *container, const char *message)
{
	json_array_append_new(after.events,
			      json_pack("{ss ss sO ss}", "time", "1970-01-01T03:12:01.5Z", "kind",
					"drift", "container", container, "message", message));
}

/* A container on every core but the first. The last is the only victim. */
static void fill_machine(int cores, int per_l3, int per_node)
{
	build_machine(cores, per_l3, per_node);
	for (int core = 1; core < cores; core++) {
		bool last = core == cores - 1;
		char cpus[32];
		json_t *container;

		snprintf(cpus, sizeof(cpus), "%d,%d", core, core + cores);
		container = add(last ? "victim" : "数据库-with-a-very-long-name\n", cpus, last);
		if (core < 20)
			add_event(container,
				  "a message that is too long for a narrow terminal, in µs");
	}
}

static int columns_of(const char *line)
{
	wchar_t wide[1024];
	size_t length = mbstowcs(wide, line, CW_ARRAY_SIZE(wide));

	assert_in_range(length, 0, CW_ARRAY_SIZE(wide) - 1);
	return wcswidth(wide, length);
}

/* Also checks that it is all printable and within the view. */
static char *draw(struct cw_top_view view)
{
	CW_AUTO_FREE struct cw_top_frame *frame = cw_top_measure(&topology, &before, &after);
	CW_AUTO_FREE char *copy = NULL;
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int lines = 0;

	frame->problem = "no agent";
	cw_top_draw(out, frame, &view);
	assert_int_equal(fclose(out), 0);
	copy = strdup(text);
	for (char *rest = copy; rest && *rest; lines++)
		assert_in_range(columns_of(strsep(&rest, "\n")), 0, view.width);
	if (view.height != CW_TOP_PAGE)
		assert_int_equal(lines, view.height);
	return text;
}

#define DRAW(...) draw((struct cw_top_view){ __VA_ARGS__ })

static void test_a_small_machine(CW_UNUSED void **state)
{
	CW_AUTO_FREE char *text = NULL;

	build_machine(4, 2, 2);
	json_object_set_new(after.status, "exclusive", json_string("1-2,5"));
	json_object_set_new(after.status, "shared", json_string("0,3-4,6-7"));
	json_object_set_new(add("web", "1,5", 0.002), "missing_cpus", json_integer(1));
	add_event(add("db", "2", 0.25), "repaired in 4 µs");
	text = DRAW(.width = 80, .height = CW_TOP_PAGE);
	assert_string_equal(text,
			    "00:00:00 UTC  enforcing, 0 of 0 violations repaired\n"
			    "8 CPUs: 2 reserved (*) 20%, 3 shared (.) 53%, 3 exclusive (a-z) 27%\n"
			    "containers short of CPUs: 1\n"
			    "node 0   0*   0%  1a  10%  node 1   2B  20%  3.  30%\n"
			    "         4*  40%  5a  50%           6.  60%  7.  70%\n"
			    "Capitals lose 10 ms/s or more.\n"
			    "                                  STOLEN ms/s, BY   INTERRUPTS\n"
			    "  EXCLUSIVE  CPUS         LOAD  PODS  HOST KERNEL  DEV/s  ms/s\n"
			    "B n/db/c     2             20%     0   250    2.5    25k  <0.1\n"
			    "a n/web/c    1 short: 1,5  30%     0   2.0   <0.1    200  <0.1\n"
			    "\n"
			    "EVENTS, newest first\n"
			    "03:12:01 drift n/db/c: repaired in 4 us\n");
}

static void test_names_stay_text_and_in_their_column(CW_UNUSED void **state)
{
	CW_AUTO_FREE char *text = NULL;

	build_machine(4, 4, 4);
	add("数据库数据库数据库数据库数据库数据库数据库", "1", 0.3);
	add("\"\n\033[2J\xe2\x80\x8f", "2", 0.2);
	add("plain", "3", 0.1);
	text = DRAW(.width = 80, .height = 24, .utf8 = true);
	assert_mentions(text, "A n/数据库数据库数…据库数据库数据库/c  1 ");
	assert_mentions(text, "B n/\"\\x0a\\x1b[2J\\xe2\\x80\\x8f/c         2 ");
	assert_mentions(text, "C n/plain/c                            3 ");
}

static void test_events_are_in_order_and_wrap_where_there_is_room(CW_UNUSED void **state)
{
	CW_AUTO_FREE char *roomy = NULL, *tight = NULL;
	const json_t *container;

	build_machine(4, 4, 4);
	container = add("db", "1", 0);
	add_event(container, "this message goes on to name the writer");
	add_event(container, "learnt of late");
	json_object_set_new(json_array_get(after.events, 1), "time",
			    json_string("1969-12-31T23:59:59.5Z"));
	roomy = DRAW(.width = 50, .height = 24);
	assert_mentions(roomy, "03:12:01 drift n/db/c: this message goes on to\n"
			       "         name the writer\n"
			       "12-31 23:59:59 drift n/db/c: learnt of late\n");
	tight = DRAW(.width = 50, .height = 14);
	assert_mentions(tight, "this message goes on to na~\n12-31");
}

static void test_large_machines_show_every_cpu_at_80_by_24(CW_UNUSED void **state)
{
	static const struct {
		int cores, per_l3, per_node, columns;
		const char *scale;
	} machines[] = {
		{ 192, 8, 96, 192, "is 2 CPUs" },  { 192, 8, 24, 192, "is 2 CPUs" },
		{ 192, 96, 96, 192, "is 2 CPUs" }, { 512, 128, 128, 256, "is 4 CPUs" },
		{ 512, 1, 8, 256, "is 4 CPUs" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(machines); i++) {
		CW_AUTO_FREE char *text = NULL;
		int bars = 0, victim = 'A' + (machines[i].cores - 2) % 26;
		char row[32];

		fill_machine(machines[i].cores, machines[i].per_l3, machines[i].per_node);
		text = DRAW(.width = 80, .height = 24, .utf8 = true);
		/* The eight bars differ only in their last byte. */
		for (const char *rest = text; (rest = strstr(rest, "\xe2\x96")); rest++)
			bars++;
		assert_int_equal(bars, machines[i].columns);
		assert_mentions(text, machines[i].scale);
		snprintf(row, sizeof(row), "ms/s\n%c n/victim/c ", victim);
		assert_mentions(text, row);
		/* It ends the map, though it may share its column. */
		snprintf(row, sizeof(row), "%c\n", victim);
		assert_mentions(text, row);
		assert_mentions(text, "rows 1-5 of");
	}
}

static void test_no_size_is_overrun(CW_UNUSED void **state)
{
	static const int widths[] = { 1, 7, 12, 40, 79, 100, 300 };
	static const int heights[] = { 1, 4, 6, 7, 9, 16, 30, 90 };

	fill_machine(64, 8, 32);
	for (size_t w = 0; w < CW_ARRAY_SIZE(widths); w++)
		for (size_t h = 0; h < CW_ARRAY_SIZE(heights); h++)
			for (int variant = 0; variant < 3; variant++)
				free(DRAW(.width = widths[w], .height = heights[h],
					  .utf8 = variant == 1, .only_map = variant == 2,
					  .first_row = variant * 1000 - 5));
}

static void test_rates_are_not_made_up(CW_UNUSED void **state)
{
	CW_AUTO_FREE struct cw_top_frame *frame = NULL, *stale = NULL, *back = NULL;

	build_machine(4, 4, 4);
	add_to(&after, "new", "1", 9);
	add("restarted", "2", -0.25);
	add("steady", "3", 0);
	frame = cw_top_measure(&topology, &before, &after);
	assert_string_equal(cw_json_text(frame->rows[0].container, "pod"), "steady");
	assert_true(frame->rows[0].stolen_rate == 0);
	assert_true(isnan(frame->rows[1].stolen_rate));
	assert_true(isnan(frame->rows[2].rates[CW_TOP_BY_CONTAINERS]));

	after.stale = true;
	stale = cw_top_measure(&topology, &before, &after);
	before.stale = CW_TAKE(after.stale, false);
	back = cw_top_measure(&topology, &before, &after);
	for (size_t i = 0; i < frame->row_count; i++)
		assert_true(isnan(stale->rows[i].stolen_rate) && isnan(back->rows[i].stolen_rate));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_small_machine),
		cmocka_unit_test(test_names_stay_text_and_in_their_column),
		cmocka_unit_test(test_events_are_in_order_and_wrap_where_there_is_room),
		cmocka_unit_test(test_large_machines_show_every_cpu_at_80_by_24),
		cmocka_unit_test(test_no_size_is_overrun),
		cmocka_unit_test(test_rates_are_not_made_up),
	};

	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, clear);
}
