"""--help, docs/usage.md, the manual page and both completions tell of the same options."""

import re

from support import NMT_BPF, ROOT, TestCase

COMMANDS = "map", "ctl", "report", "check"
EVERYWHERE = {"--help", "--usage", "--version"}
USAGE = (ROOT / "docs/usage.md").read_text()
LONG_OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")

BASH = r"""
source /usr/share/bash-completion/bash_completion && source deploy/completion/nmt-bpf.bash
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* && COMP_POINT=${#COMP_LINE}
_nmt_bpf 2>/dev/null
printf '%s\n' "${COMPREPLY[@]}"
"""
# Completion runs only in a line editor, so a second zsh gets a terminal, and notes the offers.
ZSH_SETUP = r"""
fpath+=($PWD/deploy/completion) && autoload compinit && compinit -D -u
compadd() {
    local -a found
    (( ${@[(I)-(O|A|D)]} )) || { builtin compadd -O found "$@"; print -rl -- $found >>$OFFERS }
    builtin compadd "$@"
}
finish() { print END$((1 + 1)) } && comppostfuncs=(finish)
"""
ZSH = r"""
zmodload zsh/zpty && zpty shell zsh -fi
zpty -wn shell "source $1"$'\n'"$2"$'\t' && zpty -r -m shell seen '*END2*' && zpty -d shell
"""


def section(heading):
    level = heading.split()[0]
    return re.search(rf"(?ms)^{heading}\n(.*?)(?=^#{{1,{len(level)}}} )", USAGE)[1]


class Manual(TestCase):
    def help(self, *command):
        return self.nmt_bpf(*command, "--help").stdout

    def heads(self, *command):
        """Like "-p, --pid PID", for each option of the command."""
        lines = re.findall(r"(?m)^  (?:(-., )|    )(--[a-z-]+)(?:=(\S+))?", self.help(*command))
        return {f"{short}{long} {value.split('|')[0]}".strip() for short, long, value in lines}

    def options(self, *command):
        return {LONG_OPTION.search(head)[0] for head in self.heads(*command)}

    def bash(self, *words):
        done = self.run_command("bash", "-c", BASH, "-", NMT_BPF, *words, cwd=ROOT)
        return set(done.stdout.split())

    def zsh(self, *words):
        setup, offers = self.directory / "setup", self.directory / "offers"
        setup.write_text(f"OFFERS={offers}\n{ZSH_SETUP}")
        offers.write_text("")
        self.run_command("zsh", "-fc", ZSH, "-", setup, " ".join([str(NMT_BPF), *words]), cwd=ROOT)
        return set(offers.read_text().split())

    def test_the_commands(self):
        self.assertEqual(tuple(re.findall(r"(?m)^  nmt-bpf (\w+)", self.help())), COMMANDS)
        self.assertEqual(tuple(re.findall(r"(?m)^### `nmt-bpf (\w+)`", USAGE)), COMMANDS)
        for shell in self.bash, self.zsh:
            self.assertLessEqual(set(COMMANDS), shell(""))

    def test_the_docs_have_each_commands_options_and_no_others(self):
        rows = set(re.findall(r"(?m)^\| `(-[^`]+)` \|", section("## Options")))
        self.assertEqual(rows, self.heads())
        for command in COMMANDS:
            told = set(LONG_OPTION.findall(section(f"### `nmt-bpf {command}`")))
            self.assertEqual(told | EVERYWHERE, self.options(command), command)

    def test_the_manual_page_has_an_entry_for_each_option(self):
        self.run_command(
            "make", "-C", ROOT, f"BUILD={self.directory}", self.directory / "nmt-bpf.8"
        )
        page = self.run_command("man", "--warnings", "-E", "ascii", self.directory / "nmt-bpf.8")
        self.assertEqual(page.stderr, "")
        entries = set(re.findall(r"(?m)^ +((?:-., )?--[a-z-]+(?: [A-Z[]\S*)?)$", page.stdout))
        self.assertEqual(entries, self.heads().union(*map(self.heads, COMMANDS)))

    def test_both_shells_complete_each_commands_options(self):
        for command in [], *([name] for name in COMMANDS):
            for shell in self.bash, self.zsh:
                self.assertEqual(shell(*command, "--"), self.options(*command), (shell, command))

    def test_every_link_leads_somewhere(self):
        def anchors(page):
            headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
            return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

        for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
            for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=name, anchor=anchor):
                    linked = page.parent / name if name else page
                    self.assertTrue(linked.exists())
                    self.assertTrue(not anchor or anchor in anchors(linked))

    def test_ctls_actions(self):
        actions = set(
            re.findall(
                r"`([a-z.]+)[`=]",
                "".join(re.findall(r"(?m)^\|.*? \|", section("### `nmt-bpf ctl`"))),
            )
        )
        self.assertEqual(len(actions), 8)
        for shell in self.bash, self.zsh:
            self.assertEqual({word.split("=")[0] for word in shell("ctl", "")}, actions)

    def test_the_values_that_are_completed_are_the_documented_ones_and_are_accepted(self):
        for option in "--format", "--level", "--scale", "--weight":
            row = re.search(rf"(?m)^\| `{option} \w+` \|(.*)", USAGE)[1]
            values = set(re.findall(r"`(\w+)`", row))
            self.assertEqual((self.bash(option, ""), self.zsh(option, "")), (values, values))
            for value in values:
                self.assertIn("nothing to trace", self.nmt_bpf(option, value).stderr)
