#include "cli/why_text.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "cli/table.h"
#include "model/loss.h"
#include "model/thread_rule.h"
#include "report/incident.h"

#define INDENT "             "
/* A loss is explained if it is at least this fraction of the worst; a source, of its loss. */
#define NOTABLE_SHARE 0.1
#define SOURCES_SHOWN 3
/* In ms. Less would be printed as 0.0. */
#define LEAST_SHOWN 0.05

#define PRINTABLE_AT(object, key) CW_PRINTABLE(cw_json_text(object, key))

static const char *format_second(const json_t *time)
{
	static char text[sizeof("2000-01-01T00:00:00Z")];

	snprintf(text, sizeof(text), "%.19sZ", json_string_value(time) ?: "");
	return text;
}

static const struct cw_table owner_table = {
	.columns = { { "FROM", "from", .format = format_second },
		     { "UNTIL", "until", .format = format_second },
		     { "CPUS", .key = "cpus", .width = 8 },
		     { "OWNER", .key = "name" } },
};

static double milliseconds(const json_t *object, const char *key)
{
	return 1000 * json_number_value(cw_json_at(object, key));
}

static void print_thread(const json_t *sample, const char *id, const char *command)
{
	int vcpu = cw_vcpu_of_thread(cw_json_text(sample, command));

	if (vcpu >= 0)
		printf("vCPU %d (thread %lld)", vcpu, json_integer_value(cw_json_at(sample, id)));
	else
		printf("thread %lld (%s)", json_integer_value(cw_json_at(sample, id)),
		       PRINTABLE_AT(sample, command));
}

static void print_sample(const json_t *sample)
{
	bool has_runner = json_is_integer(cw_json_at(sample, "thread"));

	printf(INDENT "one stretch of %.1f ms at %.23sZ on CPU %lld",
	       milliseconds(sample, "seconds"), cw_json_text(sample, "time"),
	       json_integer_value(cw_json_at(sample, "cpu")));
	if (has_runner) {
		fputs(": ", stdout);
		print_thread(sample, "thread", "command");
	}
	if (*cw_json_text(sample, "container"))
		printf(" of %s", PRINTABLE_AT(sample, "container"));
	if (*cw_json_text(sample, "waiter")) {
		fputs(has_runner ? " held up " : ": ", stdout);
		print_thread(sample, "waiter_thread", "waiter");
		fputs(has_runner ? "" : " waited", stdout);
	}
	if (!has_runner && *cw_json_text(sample, "command"))
		printf(" for an interrupt from %s", PRINTABLE_AT(sample, "command"));
	putchar('\n');
}

/* A record from an earlier release has only "seconds". */
static double harm_of(const json_t *loss)
{
	return milliseconds(loss, json_is_number(cw_json_at(loss, "delayed_seconds"))
					  ? "delayed_seconds"
					  : "seconds");
}

static void print_source(const json_t *source, double length, bool with_stack)
{
	enum cw_reason reason = cw_reason_named(cw_json_text(source, "reason"));
	bool has_workload = *cw_json_text(source, "workload"),
	     has_command = *cw_json_text(source, "command");
	long long count = json_integer_value(cw_json_at(source, "count"));
	const json_t *frame;
	size_t i;

	printf(INDENT "%.1f ms, %lld %s: ", length, count, count == 1 ? "time" : "times");
	if (has_workload && has_command)
		printf("%s (%s)", PRINTABLE_AT(source, "workload"),
		       PRINTABLE_AT(source, "command"));
	else
		fputs(has_command ? PRINTABLE_AT(source, "command") : "the kernel", stdout);
	if (*cw_json_text(source, "function"))
		printf(", in %s", PRINTABLE_AT(source, "function"));
	if (reason)
		printf(", %s", cw_reasons[reason].words);
	json_array_foreach(with_stack ? cw_json_at(source, "stack") : NULL, i, frame)
		printf("%s%s", i ? " < " : "\n" INDENT "  ",
		       CW_PRINTABLE(json_string_value(frame) ?: ""));
	putchar('\n');
}

static bool has_author(const json_t *source)
{
	return *cw_json_text(source, "command") || *cw_json_text(source, "function") ||
	       *cw_json_text(source, "reason");
}

static void print_loss(const json_t *loss, bool is_notable, bool with_cure)
{
	double idle = milliseconds(loss, "seconds") - harm_of(loss);
	/* If no thread had to wait, name the sources of the time that was lost while idle. */
	bool is_harmless = harm_of(loss) < LEAST_SHOWN;
	double total = is_harmless ? milliseconds(loss, "seconds") : harm_of(loss);
	const json_t *each;
	size_t i;

	if (total < LEAST_SHOWN)
		return;
	printf("%8.1f ms  %s", harm_of(loss), cw_json_text(loss, "description"));
	if (idle >= LEAST_SHOWN)
		printf(", plus %.1f ms that delayed no thread", idle);
	putchar('\n');
	json_array_foreach(cw_json_at(loss, "sources"), i, each) {
		double length = is_harmless ? milliseconds(each, "seconds") : harm_of(each);

		if (has_author(each) && i < (is_notable ? SOURCES_SHOWN : 1) &&
		    length >= NOTABLE_SHARE * total)
			print_source(each, length, is_notable && !i);
	}
	json_array_foreach(cw_json_at(loss, "longest"), i, each)
		print_sample(each);
	if (with_cure)
		printf(INDENT "%s\n", cw_json_text(loss, "cure"));
}

static void print_losses(const json_t *answer)
{
	bool is_little = json_is_true(cw_json_at(answer, "little_is_explained"));
	const json_t *losses = cw_json_at(answer, "losses"), *loss;
	double worst = harm_of(json_array_get(losses, 0));
	size_t i;

	if (is_little)
		puts("Little is explained. If it was slow, look at what is not measured, below.");
	puts(json_array_size(losses) ? "\nTime lost, to:" : "\nIt lost no time.");
	json_array_foreach(losses, i, loss) {
		bool is_notable = harm_of(loss) > 0 && harm_of(loss) >= NOTABLE_SHARE * worst;
		bool is_tick = cw_loss_named(cw_json_text(loss, "kind")) == CW_LOSS_TICK;

		print_loss(loss, is_notable, is_notable && !(is_little && is_tick));
	}
}

static void print_what_stands_beside(const json_t *answer)
{
	const json_t *smis = cw_json_at(answer, "smis"), *kind;
	size_t i;

	putchar('\n');
	if (json_integer_value(smis))
		printf("The firmware stopped all CPUs %lld times, with an SMI.\n",
		       json_integer_value(smis));
	if (milliseconds(answer, "sibling_busy_seconds") > 0)
		printf("Others kept its CPUs' SMT siblings busy for %.0f ms, which slows it. %s\n",
		       milliseconds(answer, "sibling_busy_seconds"),
		       cw_json_text(answer, "sibling_cure"));
	fputs("Not measured: waits for locks or the network, its own sleeps", stdout);
	json_array_foreach(cw_json_at(answer, "not_measured"), i, kind)
		printf(", %s", cw_loss_kinds[cw_loss_named(json_string_value(kind))].words);
	puts(json_is_null(smis) ? ", the firmware's SMIs." : ".");
}

static void print_state(const json_t *answer)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(answer, "false_conditions"), i, each)
		printf("The condition %s is false for %s: %s\n", PRINTABLE_AT(each, "type"),
		       PRINTABLE_AT(each, "container"), PRINTABLE_AT(each, "message"));
	if (*cw_json_text(answer, "sharing_reason"))
		printf("It shares its CPUs (%s).\n", PRINTABLE_AT(answer, "sharing_reason"));
	else if (json_is_true(cw_json_at(answer, "shares")))
		puts("It shared its CPUs.");
}

void cw_why_print(const json_t *answer)
{
	char line[4 * CW_INCIDENT_TEXT_SIZE];
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(answer, "containers"), i, each)
		printf("%s, ", CW_PRINTABLE(json_string_value(each)));
	printf("from %.19sZ to %.19sZ\n", cw_json_text(answer, "from"),
	       cw_json_text(answer, "until"));
	print_state(answer);
	if (*cw_json_text(answer, "longest_stall_time"))
		printf("Its longest stall was %.2f ms, at about %.19sZ.\n",
		       milliseconds(answer, "longest_stall_seconds"),
		       cw_json_text(answer, "longest_stall_time"));
	print_losses(answer);
	print_what_stands_beside(answer);

	json_array_foreach(cw_json_at(answer, "events"), i, each)
		printf("%s%s %s\n", i ? "" : "\nIts latest events:\n", PRINTABLE_AT(each, "time"),
		       cw_event_line(each, line, sizeof(line)));
	json_array_foreach(cw_json_at(answer, "pool_changes"), i, each)
		printf("%s%.19sZ from CPUs %s to %s\n",
		       i ? "" : "\nThe latest changes of the shared pool:\n",
		       cw_json_text(each, "time"), PRINTABLE_AT(each, "before"),
		       PRINTABLE_AT(each, "cpus"));
	if (!json_array_size(cw_json_at(answer, "owners")))
		return;
	puts("\nWho had exclusive CPUs on this node:");
	cw_table_print(stdout, owner_table, cw_json_at(answer, "owners"));
}
