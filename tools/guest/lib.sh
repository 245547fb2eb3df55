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

# use_suite SUITE: point apt at a private index in the working directory, so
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
	END
	apt-get -c apt/apt.conf -qq --error-on=any update
}

# unpack PACKAGE DIR: a package's files, without its dependencies or scripts.
unpack() {
	apt-get -c apt/apt.conf -qq download "$1"
	dpkg-deb --extract "$1"_*.deb "$2"
}

# conda_install SPEC...: conda-forge's programs, in ./conda/bin.
conda_install() {
	command -v micromamba >/dev/null ||
		die "Kubernetes comes from conda-forge; install micromamba and put it on root's PATH"
	micromamba create --quiet --yes --root-prefix "$PWD/mamba" --prefix "$PWD/conda" \
		-c conda-forge "$@"
}
