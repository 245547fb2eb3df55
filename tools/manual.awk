# Turns the --help of one command after another into subsections of a manual page.

function escape(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return "\\&" text
}

function add_option(line,    gap) {
	sub(/^ +/, "", line)
	gap = match(line, /  +/)
	tags[++count] = gap ? substr(line, 1, RSTART - 1) : line
	helps[count] = gap ? substr(line, RSTART + RLENGTH) : ""
}

function continue_option(line) {
	sub(/^ +/, "", line)
	helps[count] = helps[count] (helps[count] == "" ? "" : " ") line
}

function flag_of(tag) {
	match(tag, /--[^ ]+/)
	return substr(tag, RSTART, RLENGTH)
}

function print_option(tag, help,    end) {
	match(tag, /--[^ ]+/)
	end = RSTART + RLENGTH
	print ".TP\n\\fB" escape(substr(tag, 1, end - 1)) "\\fI" escape(substr(tag, end)) "\\fR"
	print escape(help)
}

# Several commands take most of the first one's options; those are described once.
function print_options(    i, shared) {
	for (i = 1; i <= count; i++) {
		if (tags[i] == "-h, --help")
			continue
		if ((tags[i], helps[i]) in described) {
			shared = shared (shared == "" ? "" : ",\n") "\\fB" escape(flag_of(tags[i])) "\\fR"
			continue
		}
		print_option(tags[i], helps[i])
		if (command == first)
			described[tags[i], helps[i]]
	}
	if (shared != "")
		print ".PP\nAs for \\fB" first "\\fR:\n" shared "."
	count = 0
}

function enter(next_part) {
	if (part == "options")
		print_options()
	if (part == "examples")
		print ".EE"
	part = next_part
}

/^Usage: / {
	# Commands such as pause and resume share one text.
	enter(($0 in seen) ? "repeat" : "summary")
	seen[$0]
	if (part == "repeat")
		next
	command = $3
	if (first == "")
		first = command
	print ".SS " escape(substr($0, length("Usage: ") + 1))
	next
}
part == "repeat" || /^$/ { next }
/^Options:$/ { enter("options"); next }
/^Examples:$/ { enter("examples"); print ".PP\nExamples:\n.PP\n.EX"; next }
part == "options" && /^(  |      )-/ { add_option($0); next }
part == "options" { continue_option($0); next }
{ print escape($0) }
END { enter("") }
