# shellcheck shell=bash
# Bash completion for cpuwarden. All that it offers is read from the program's --help.

# _cpuwarden_offer WORDS
_cpuwarden_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_cpuwarden_commands() {
	"$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z-]\+\) .*/\1/p'
}

# _cpuwarden_options PROGRAM COMMAND: a line for each, as in "-o|--output;text|json;output format".
_cpuwarden_options() {
	"$1" "$2" --help 2>/dev/null | sed -En '/^Options:/,/^$/{
		/^ {2,6}-/!d
		/[^ ]  /!N
		s/^ +((-.), )?(--[^ \n]+)( ([^ \n]+))?[ \n]+/\2|\3;\5;/p
	}'
}

# _cpuwarden_value ARGUMENT HELP
_cpuwarden_value() {
	local help=${2/ (the default)/} list='^[a-z-]+((,| or) [a-z-]+)+$'

	case $1 in
	DIR) _filedir -d ;;
	PATH | FILE | XML*) _filedir ;;
	USER*) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
	[a-z]*\|*) _cpuwarden_offer "${1//[|,]/ }" ;;
	*)
		help=${help/ or /, }
		[[ ! $help =~ $list ]] || _cpuwarden_offer "${help//,/}"
		;;
	esac
}

_cpuwarden() {
	# shellcheck disable=SC2034 # _init_completion sets them all.
	local cur prev words cword split names argument help options='' i

	_init_completion -s || return
	if ((cword == 1)); then
		_cpuwarden_offer "$(_cpuwarden_commands "$1") --help --version"
		return
	fi
	if [[ ${words[1]} == run ]]; then
		for ((i = 2; i < COMP_CWORD; i++)); do
			[[ ${COMP_WORDS[i]} == -- ]] || continue
			_command_offset $((i + 1))
			return
		done
	fi

	while IFS=';' read -r names argument help; do
		options+=" ${names#*|}"
		[[ $prev == "${names%|*}" || $prev == "${names#*|}" ]] || continue
		if [[ $argument ]]; then
			_cpuwarden_value "$argument" "$help"
			return
		elif [[ $split == true ]]; then
			_cpuwarden_offer 'true false'
			return
		fi
	done < <(_cpuwarden_options "$1" "${words[1]}")

	if [[ ${words[1]} == plan && $cur != -* ]]; then
		_filedir
	else
		_cpuwarden_offer "$options"
	fi
}

complete -F _cpuwarden cpuwarden
