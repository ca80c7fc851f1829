"""Names that a process chose stay plain text in every format."""

import os

from support import TestCase, program

THREAD = b"\x1b[2J\"';\n\xff</b>"
SYMBOL = b"evil</script><script>;\"'\\\n\x1b[31m\xff\xfe end"


class HostileNames(TestCase):
    def trace_hostile_program(self, *options, format):
        # A thread is named after its program's file, in which only a slash cannot stand.
        path = self.directory / os.fsdecode(THREAD.replace(b"/", b""))
        rename = os.fsdecode(b"leak=" + SYMBOL)
        self.run_command("objcopy", "-g", "--redefine-sym", rename, program("leak"), path)
        target = self.start(path)
        tracer = self.attach(target, "--threads", *options, format=format)
        target.step()
        tracer.stop()
        for stream in tracer.child.stdout, tracer.child.stderr:
            self.check_plain(stream.text)
        return tracer

    def check_plain(self, text):
        """Bytes that are not UTF-8 were read as surrogates, which are not printable either."""
        self.assertEqual({c for c in text if not c.isprintable()} - set("\n\t"), set())

    def test_json_keeps_the_names(self):
        process = self.trace_hostile_program(format="json").last_report().process()
        site = process.site_of_size(10010)
        self.assertEqual(site.functions[0], SYMBOL.decode(errors="replace"))
        self.assertEqual(site["thread"], THREAD.replace(b"/", b"").decode(errors="replace"))

    def test_a_name_stays_on_its_line(self):
        for format in "text", "nmt":
            with self.subTest(format):
                self.assertRegex(
                    self.trace_hostile_program(format=format).output.text, "evil.* end"
                )
