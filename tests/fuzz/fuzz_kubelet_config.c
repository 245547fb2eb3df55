/* The input is the file of --config, and that of a running kubelet. */
#include "fuzz.h"

#include "base/text.h"
#include "kube/kubelet_config.h"
#include "settings/settings.h"

static void check_origins(const char *path, enum cw_kubelet_file whose)
{
	CW_AUTO(cw_kubelet_config_clear) struct cw_kubelet_config config = { 0 };
	struct cw_error error = { "" };

	if (fuzz_refused(cw_kubelet_config_read(&config, path, whose, &error), &error)) {
		REQUIRE(cw_text_after(error.message, path));
		return;
	}
	for (int key = 0; key < CW_KUBELET_KEY_COUNT; key++) {
		const struct cw_kubelet_setting *each = config.settings[key];

		for (; each; each = each->next) {
			REQUIRE(cw_text_after(each->origin, path));
			REQUIRE(cw_kubelet_config_entry(&config, key, each->name) == each);
			REQUIRE(cw_kubelet_keys[key].shape == CW_SHAPE_MAP || !each->next);
		}
	}
}

static void check_meaning(const char *path)
{
	char *const kubelet[] = { "kubelet", "--config", (char *)path, NULL };
	CW_AUTO(cw_setting_flags_free) struct cw_setting_flags *flags = NULL;
	struct cw_error error = { "" };
	struct cw_settings settings;

	REQUIRE(cw_setting_flags_new(&flags) == 0);
	if (fuzz_refused(cw_settings_resolve(flags, kubelet, "/", &settings, &error), &error))
		return;
	REQUIRE(settings.reconcile_period_us > 0);
	REQUIRE(!settings.cgroup_driver[0] ||
		cw_text_has_word("cgroupfs systemd", settings.cgroup_driver));
}

void fuzz_one(char *input, size_t size)
{
	const char *path = fuzz_write("config.yaml", input, size);

	check_origins(path, CW_FILE_OF_USER);
	check_origins(path, CW_FILE_OF_KUBELET);
	check_meaning(path);
}
