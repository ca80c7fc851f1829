# Turns docs/usage.md into scdoc's input, so that the page and the manual are one text. It knows the
# Markdown that the page uses: headings, paragraphs, lists, fences and tables of two columns.

function inline(text,    link) {
    gsub(/\\\|/, "|", text)
    gsub(/[\\*_]/, "\\\\&", text)
    while (match(text, /\[[^][]*\]\([a-z-]+\.md[^)]*\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 1)
        sub(/\]/, " ", link)
        sub(/#[^)]*/, "", link)
        text = substr(text, 1, RSTART - 1) link substr(text, RSTART + RLENGTH)
    }
    gsub(/`/, "*", text)
    return text
}

function end_paragraph() {
    if (paragraph != "")
        print inline(paragraph)
    paragraph = ""
}

/^```/ { end_paragraph(); fenced = !fenced; print "```"; next }
fenced { gsub(/\\/, "&&"); print; next }

/^# / {
    print "nmt-bpf(8)\n\n# NAME\n\nnmt-bpf - find out why a process is so big, and what keeps growing"
    next
}
/^## / { print "# " toupper(substr($0, 4)); next }
/^### / { gsub(/`/, ""); print "## " substr($0, 5); next }

/^\|/ {
    if (++row > 2) {
        cut = index($0, " | ")
        print inline(substr($0, 3, cut - 3))
        print "\t" inline(substr($0, cut + 3, length($0) - cut - 4)) "\n"
    }
    next
}

/^$/ { end_paragraph(); if (!row) print ""; row = 0; next }
/^- / { end_paragraph() }
{ sub(/^ +/, ""); paragraph = paragraph == "" ? $0 : paragraph " " $0 }

END {
    end_paragraph()
    print "\n# SEE ALSO\n\nThe pages that are named above, such as memory.md, are installed in share/doc/nmt-bpf/docs."
}
