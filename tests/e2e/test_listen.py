"""--listen, as Prometheus, pprof and worse clients use it."""

import json
import os
import re
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from support import PATIENCE, ROOT, TestCase, proc, program, wait_until
from support.web import Web, fetch

RULES = ROOT / "deploy/prometheus/alerts.yml"


class Listening(TestCase):
    def serve(self, target, *options):
        return Web(self.attach(target, "--listen", ":0", *options))

    def refresh(self, web):
        """Returns a new report, once it is the one being served."""
        report = web.tracer.report()
        time = report["unix_time_ms"] / 1000
        wait_until(lambda: web.value("reading_timestamp_seconds") >= time, "it was served")
        return report


class Listen(Listening):
    def test_metrics_agree_with_proc_and_pass_promtool_under_a_hostile_name(self):
        path = shutil.copy(program("leak"), self.directory / os.fsdecode(b'a"} 1\n\\\xff'))
        target = self.start(path)
        web = self.serve(target)
        planted = target.step()
        self.refresh(web)
        (resident,) = web.samples("resident_bytes", pid=target.pid)
        self.assertEqual(resident.labels["process"], r"a\"} 1\\x0a\\\\xff")
        rollup = Path(f"/proc/{target.pid}/smaps_rollup").read_text()
        self.assertEqual(resident.value, 1024 * int(re.search(r"Rss: *(\d+)", rollup)[1]))
        self.assertEqual(web.value("category_resident_bytes"), resident.value)
        own = web.value("category_committed_bytes", category=resident.labels["process"])
        self.assertEqual(own, planted["bytes"])

        promtool = self.spawn("promtool", "check", "metrics")
        promtool.send(web.get("/metrics").body.decode())
        promtool.stdin.close()
        self.assertEqual((promtool.wait(), promtool.stderr.text), (0, ""))

    def pprof(self, url):
        options = "-top", "-unit=B", "-lines", "-nodefraction=0"
        env = {"PPROF_TMPDIR": self.directory, "NO_PROXY": "127.0.0.1"}
        done = self.run_command("go", "tool", "pprof", *options, url, env=env)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_pprof_reads_both_urls_and_what_has_exited_is_dropped(self):
        stays, leaves = self.start("leak"), self.start("leak")
        web = self.serve(stays, "-p", leaves.pid)
        stays.step(), leaves.step(), leaves.step()
        self.refresh(web)
        self.assertTrue(web.samples(pid=leaves.pid))
        self.assertRegex(self.pprof(web.url + "debug/pprof/heap"), r"30030B .* leak .*leak.c:6")

        leaves.child.close()
        wait_until(lambda: self.refresh(web).process(leaves.pid)["exited"], "its exit was seen")
        wait_until(lambda: not web.samples(pid=leaves.pid), "its series were dropped")
        self.assertEqual(web.value("processes"), 1)
        text = self.pprof(web.url + "debug/pprof/allocs?gc=1")
        self.assertRegex(text, r"10010B .* leak .*leak.c:6")
        # Parca takes a profile with a duration for a change over that time.
        self.assertNotIn("Duration", text)

    def test_the_page_has_the_sites_and_no_addresses(self):
        target = self.start("leak")
        web = self.serve(target)
        target.step()
        self.refresh(web)
        reply = web.get("/")
        self.assertEqual(reply.headers["Content-Type"], "text/html; charset=utf-8")
        data = re.search(r'type="application/json">(.*?)</script>', reply.body.decode())[1]
        self.assertIn("leak", json.loads(data)["strings"])
        self.assertIn("[10010,", data)
        self.assertEqual([m for m in proc.mappings(target.pid) if f"{m.start:x}" in data], [])

    def test_it_only_reads_and_only_on_loopback(self):
        web = self.serve(self.start("leak"))
        self.assertRegex(web.address, r"^127\.0\.0\.1:\d+$")
        for method in "POST", "PUT", "DELETE":
            self.assertEqual(web.get("/metrics", method).status, 501)
        for path in "/metrics/", "/../etc/passwd", "/debug/pprof/profile", "/<script>":
            self.assertIn(web.get(path).status, (400, 404))
        self.assertEqual(web.get("/debug/pprof/heap?seconds=5").status, 400)
        self.assertEqual(web.get("/", Host="site.invalid").status, 403)
        head = web.get("/healthz", "HEAD", Host="localhost:1")
        self.assertEqual((head.status, head.headers["Content-Length"]), (200, "3"))

    def test_a_bad_or_busy_address_is_refused_before_tracing(self):
        target = self.start("leak")
        port = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        for address, status, advice in (
            (f":{port}", 1, f"cannot listen on 127.0.0.1:{port}: .*another port"),
            ("web", 2, "--listen: 'web' does not end in a port"),
        ):
            done = self.nmt_bpf("-p", target.pid, "--listen", address)
            self.assertEqual(done.returncode, status)
            self.assertRegex(done.stderr, f"^nmt-bpf: {advice}")


class Clients(Listening):
    def connect(self, web, request):
        client = self.enterContext(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(PATIENCE)
        host, port = web.address.split(":")
        client.connect((host, int(port)))
        client.sendall(request)
        return client

    def test_hundreds_that_stall_hold_up_neither_tracing_nor_a_scraper(self):
        target = self.start("leak")
        web = self.serve(target)
        pid = web.tracer.pid
        self.refresh(web)
        web.get("/")
        descriptors, memory = len(os.listdir(f"/proc/{pid}/fd")), proc.kilobytes(pid, "RssAnon")
        for i in range(600):
            self.connect(web, (b"", b"GET / HT", b"GET / HTTP/1.1\r\n\r\n")[i % 3])
            if i % 100 == 0:
                planted = target.step()
        process = self.refresh(web).process()
        self.assertEqual(process.site("leak").live, (planted["bytes"], planted["blocks"]))
        self.assertEqual(web.value("lost_events_total"), 0)
        self.assertLess(len(os.listdir(f"/proc/{pid}/fd")), descriptors + 70)
        self.assertLess(proc.kilobytes(pid, "RssAnon"), memory + 4096)
        web.tracer.stop()

    def test_one_that_never_stops_sending_is_cut_off(self):
        web = self.serve(self.start("leak"))
        for opening in (
            b"GET /",
            b"GET / HTTP/1.1\r\n\r\n",
            b"POST / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n",
            b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
        ):
            with self.subTest(opening), self.assertRaises(ConnectionError):
                self.connect(web, opening).sendall(b"a" * (64 << 20))
        self.assertEqual(web.get("/healthz").status, 200)


class Prometheus(Listening):
    def start_prometheus(self, *addresses):
        job = {"job_name": "tracers", "static_configs": [{"targets": addresses}]}
        settings = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
        file = self.directory / "prometheus.yml"
        file.write_text(json.dumps(settings | {"rule_files": [str(RULES)]}))
        log = self.spawn(
            "prometheus",
            f"--config.file={file}",
            f"--storage.tsdb.path={self.directory}/data",
            "--web.listen-address=127.0.0.1:0",
        ).stderr
        line = log.lines[log.find(lambda line: "Listening on" in line, "Prometheus listened")]
        self.prometheus = re.search(r"address=(\S+)", line)[1]

    def query(self, expression):
        reply = fetch(self.prometheus, "/api/v1/query?" + urlencode({"query": expression}))
        with suppress(json.JSONDecodeError):
            return json.loads(reply.body)["data"]["result"]
        return []

    def total(self, expression):
        return sum(float(series["value"][1]) for series in self.query(expression))

    def test_it_answers_a_query_across_two_tracers(self):
        steady, growing = self.start("leak"), self.start("growth", "blocks")
        webs = [self.serve(target, "-i", "300ms") for target in (steady, growing)]
        self.start_prometheus(*(web.address for web in webs))
        planted = steady.step()
        growing.resume()

        fastest = "topk(1, nmt_bpf_site_growth_bytes_per_second{site=~'drip.*'})"
        (leak,) = wait_until(lambda: self.query(fastest), "Prometheus had the leak")
        self.assertEqual(leak["metric"]["instance"], webs[1].address)
        self.assertEqual(leak["metric"]["pid"], str(growing.pid))
        self.assertRegex(leak["metric"]["site"], r"^drip \(growth.c:\d+\)$")
        wait_until(lambda: self.total("sum(nmt_bpf_processes)") == 2, "both were scraped")
        own = "sum(nmt_bpf_category_committed_bytes{category='leak'})"
        self.assertEqual(self.total(own), planted["bytes"])
        parts = "sum(nmt_bpf_category_resident_bytes) == sum(nmt_bpf_resident_bytes)"
        wait_until(lambda: self.total(parts) > 60e6, "the categories of both added up")

        # A rule on a metric that does not exist would be silent for ever.
        served = {f"nmt_bpf_{sample.name}" for sample in webs[1].samples()}
        only_under_a_limit = {"nmt_bpf_cgroup_limit_bytes", "nmt_bpf_cgroup_charged_bytes"}
        used = set(re.findall(r"nmt_bpf_\w+", RULES.read_text()))
        self.assertEqual(used - served - only_under_a_limit, set())

    def test_the_alert_rules(self):
        done = self.run_command("promtool", "test", "rules", RULES.with_suffix(".test.yml"))
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
