# shellcheck shell=bash
# What the image recipes share: access to Debian, through the host's mirror, and to conda-forge.

die() {
	echo "${tool:-tools/vm}: $*" >&2
	exit 125
}

# mirror LABEL: the address of the archive that the host's apt knows as LABEL.
mirror() {
	# shellcheck disable=SC2016 # apt expands the field.
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p | grep . ||
		die "apt knows no $1 archive; add it to the sources and run apt-get update"
}

# sources SUITE: a sources.list for a Debian release.
sources() {
	local options=signed-by=/usr/share/keyrings/debian-archive-keyring.gpg main security

	main=$(mirror Debian) || exit
	security=$(mirror Debian-Security) || exit
	echo "deb [$options] $main $1 main"
	[[ $1 == unstable ]] || echo "deb [$options] $security $1-security main"
}

# use_suite SUITE [ARCHITECTURE]: point apt at a private index in the working directory, so
# that the host's release and package lists neither matter nor change.
use_suite() {
	mkdir -p apt/lists/partial apt/cache apt/sources.list.d
	sources "$1" >apt/sources.list
	touch apt/status
	cat >apt/apt.conf <<-END
		Dir::Etc::SourceList "$PWD/apt/sources.list";
		Dir::Etc::SourceParts "$PWD/apt/sources.list.d";
		Dir::State::Lists "$PWD/apt/lists";
		Dir::State::Status "$PWD/apt/status";
		Dir::Cache "$PWD/apt/cache";
		APT::Sandbox::User "root";
		APT::Architecture "${2:-amd64}";
		#clear APT::Architectures;
	END
	apt-get -c apt/apt.conf -qq --error-on=any update
}

# unpack PACKAGE DIR: a package's files, without its dependencies or scripts.
unpack() {
	apt-get -c apt/apt.conf -qq download "$1"
	dpkg-deb --extract "$1"_*.deb "$2"
}

# unpack_all DIR PACKAGE...: the same with all that they depend on, and enough of dpkg's database
# for dpkg-query. No script is run, so the packages may be of any architecture.
unpack_all() {
	local database=$1/var/lib/dpkg deb name directory

	apt-get -c apt/apt.conf -qq install --download-only --no-install-recommends "${@:2}"
	mkdir -p "$database/info"
	for directory in bin sbin lib; do
		mkdir -p "$1/usr/$directory"
		ln -s "usr/$directory" "$1/$directory"
	done
	for deb in apt/cache/archives/*.deb; do
		name=$(dpkg-deb --field "$deb" Package)
		dpkg-deb --fsys-tarfile "$deb" | tar -C "$1" -xv --keep-directory-symlink |
			sed 's|^\.||; s|/$||; /^$/d' >"$database/info/$name.list"
		dpkg-deb --field "$deb" | sed '1a Status: install ok installed' >>"$database/status"
		echo >>"$database/status"
	done
}

# kernel_package METAPACKAGE
kernel_package() {
	apt-cache -c apt/apt.conf depends "$1" | awk '/Depends: linux-image/ { print $2 }'
}

# What the agent and its tests run on.
# shellcheck disable=SC2034 # For the recipes of roots.
guest_packages=(
	libbpf1 libhwloc15 libcgroup2 libjansson4 libyaml-0-2 libsystemd0 liburing2
	libevent-2.1-7 libevent-core-2.1-7 libevent-extra-2.1-7 libevent-pthreads-2.1-7
	libevent-openssl-2.1-7 libssl3 libprotobuf-c1 zlib1g libhttp-parser2.9
	bpftool python3 python3-pytest curl jq util-linux mount procps kmod busybox-static
)

# pack_root: ./root, as out/root.ext4.
pack_root() {
	echo guest >root/etc/hostname
	echo '127.0.0.1 localhost guest' >root/etc/hosts
	: >root/etc/resolv.conf
	mkdir root/job
	# Writes are thrown away, so a journal would protect nothing.
	mkfs.ext4 -q -O ^has_journal -E lazy_itable_init=0 -d root out/root.ext4 4G
}

# conda_install SPEC...: conda-forge's programs, in ./conda/bin.
conda_install() {
	command -v micromamba >/dev/null ||
		die "Kubernetes comes from conda-forge; install micromamba and put it on root's PATH"
	micromamba create --quiet --yes --root-prefix "$PWD/mamba" --prefix "$PWD/conda" \
		-c conda-forge "$@"
}
