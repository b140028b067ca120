"""The page of `wavesmith explain --html`, used in headless Chromium."""

import hashlib
import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import wavesmith
from support.debug_ir import with_debug_info, without_marks

HOSTILE = '</script><script>document.title = "ran"</script><img src=x onerror="document.title = `ran`">'
NAME = "<img src=x onerror=document.title='ran'>"
KERNELS = f"""
define amdgpu_kernel void @"{NAME}"(ptr addrspace(1) %out, i32 %n) {{ @1
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x() @2
  %few = icmp ult i32 %id, %n @3
  br i1 %few, label %some, label %end @3
some:
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %id @4
  %x = load i32, ptr addrspace(1) %p @4
  %bits = call i32 @llvm.ctpop.i32(i32 %x) @9@5
  store i32 %bits, ptr addrspace(1) %p @6
  br label %end @6
end:
  ret void @7
}}
define amdgpu_kernel void @second(ptr addrspace(1) %out) {{ @11
  store i32 7, ptr addrspace(1) %out @12
  ret void @13
}}
"""
FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--window-size=1600,1000", "--virtual-time-budget=60000",
]  # fmt: skip
# It goes before the page's own script to hear its errors, and runs the steps once the page has loaded.
DRIVER = """<script>
const errors = [];
addEventListener("error", event => errors.push(event.message));
addEventListener("unhandledrejection", event => errors.push(String(event.reason)));
addEventListener("securitypolicyviolation", event => errors.push(`fetched ${event.blockedURI}`));
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).map(each => each.textContent.trim());
const click = (selector, text) => all(selector).find(each => each.textContent.includes(text)).click();
addEventListener("load", async () => {
  const result = await (async () => { STEPS })().catch(error => errors.push(error.stack));
  document.documentElement.textContent = JSON.stringify({ errors, title: document.title, result });
});
</script>"""


@pytest.fixture
def text(tmp_path):
    source = tmp_path / "<b>é.cl"
    source.write_text("".join(f"line_{n}; // {HOSTILE}\n" for n in range(1, 14)))
    checksum = f'checksumkind: CSK_MD5, checksum: "{hashlib.md5(source.read_bytes()).hexdigest()}"'
    return with_debug_info(KERNELS, source).replace('directory: ""', f'directory: "", {checksum}')


@pytest.fixture
def use(tmp_path):
    def run(page, steps):
        browser = shutil.which("chromium")
        assert browser, "these tests need chromium"
        path = tmp_path / "page.html"
        path.write_text(page.replace("<body>", "<body>" + DRIVER.replace("STEPS", steps), 1))
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        flags = [*FLAGS, f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * is_root]
        dom = subprocess.run([browser, *flags, "--dump-dom", path.as_uri()], capture_output=True, timeout=300).stdout
        outcome = json.loads(html.unescape(re.fullmatch(r"(?s).*?<html[^>]*>(.*)</html>\s*", dom.decode())[1]))
        assert outcome["errors"] == []
        assert outcome["title"] != "ran"
        return outcome["result"]

    return run


def test_the_panes_are_linked_and_users_text_stays_text(text, use):
    steps = """
    const seen = { name: texts("#function option")[0], markup: all("body img, #source b").length };
    seen.source = texts("#source .text")[3];
    seen.finding = texts(".findings:not([hidden]) summary code")[0];
    click("#source .row", "line_5;");
    seen.fromSource = [texts("#ir .near .text"), texts("#assembly .near .text"), texts("#details .chain a")];
    click("#assembly .row", "global_store");
    seen.fromAssembly = [texts("#source .exact .text"), texts("#ir .exact .text")];
    click("#ir .row", "%x = load");
    seen.fromIr = texts("#assembly .exact .text");
    click(".divergent-branch summary", "line_3");
    seen.fromFinding = texts("#source .exact .text");
    seen.edges = [all("#graph .edge").length, all("#graph .edge.divergent").length, all("#graph .block").length];
    const chart = document.getElementById("chart");
    const pixels = new Uint32Array(chart.getContext("2d").getImageData(0, 0, chart.width, chart.height).data.buffer);
    seen.painted = pixels.filter(pixel => pixel >>> 24 === 255).length / pixels.length;
    const box = chart.getBoundingClientRect();
    chart.dispatchEvent(new MouseEvent("click", { clientX: box.right - 2, clientY: box.top + 20 }));
    seen.fromChart = texts("#assembly .exact .text");
    const menu = document.getElementById("function");
    menu.selectedIndex = 1;
    menu.dispatchEvent(new Event("change"));
    seen.second = [texts("#assembly .text").join(), all(".findings:not([hidden]) .finding").length];
    return seen;
    """
    seen = use(wavesmith.explain(text, mcpu="gfx1100").html(), steps)
    assert (seen["name"], seen["markup"], seen["source"]) == (NAME, 0, f"line_4; // {HOSTILE}")
    assert seen["finding"] == f"line_3; // {HOSTILE}"
    (in_ir,), assembly, chain = seen["fromSource"]
    assert in_ir.startswith("%bits = call")
    assert any(row.startswith("v_bcnt") for row in assembly)
    assert not any(row.startswith("global_") for row in assembly)
    assert (chain[0], chain[-1]) == ("<b>é.cl:9", "<b>é.cl:2")
    assert [rows[0][:9] for rows in seen["fromAssembly"]] == ["line_6; /", "store i32"]
    assert any(row.startswith("global_load") for row in seen["fromIr"])
    assert seen["fromFinding"][0].startswith("line_3;")
    assert seen["edges"][1] == 2 < seen["edges"][0]
    assert seen["painted"] > 0.1
    assert "s_endpgm" in seen["fromChart"]
    assert "global_store" in seen["second"][0]
    assert ("v_bcnt" not in seen["second"][0], seen["second"][1]) == (True, 0)


def test_each_pass_can_be_shown_and_stays_linked(text, use):
    steps = """
    click("#source .row", "line_6;");
    const seen = {};
    for (const [at, name] of texts("#pass option").slice(1).entries()) {
      await showPass(at);
      seen[name.split(" ")[1]] = texts("#ir .near .text").filter(line => line.includes("store"));
    }
    return seen;
    """
    seen = use(wavesmith.explain(text, mcpu="gfx1100").html(), steps)
    assert all(len(stores) == 1 for stores in seen.values())
    assert seen["inline"][0].startswith("store i32")
    assert "%v" in seen["select"][0]
    assert seen["encode"][0].startswith("global_store_b32 v")


def test_a_launch_shows_its_cycles_and_ir_without_lines_is_its_own_source(use):
    launch = {"args": [np.zeros(32, np.int32), 8], "global_size": (32,), "local_size": (32,)}
    report = wavesmith.explain(without_marks(KERNELS), mcpu="gfx1100", kernel=NAME, **launch)
    steps = """
    click("#ir .row", "%x = load");
    return [document.getElementById("source").offsetHeight, texts("#details p")[0], texts("#assembly .heat")];
    """
    source_height, details, shares = use(report.html(), steps)
    assert source_height == 0
    assert "25% of lanes active" in details
    assert sum(float(share.rstrip("%") or 0) for share in shares) == pytest.approx(100, abs=2)


def test_a_long_kernel_has_elements_only_for_what_is_in_view(use):
    body = "".join(f"%x{n + 1} = mul i32 %x{n}, %x{n // 2}\n" for n in range(3000))
    start = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {\n%x0 = call i32 @llvm.amdgcn.workitem.id.x()\n"
    text = f"{start}{body}store i32 %x3000, ptr addrspace(1) %out\nret void\n}}"
    steps = """
    const box = document.getElementById("assembly");
    box.scrollTop = box.scrollHeight;
    box.dispatchEvent(new Event("scroll"));
    return [all(".row").length, texts("#assembly .text").at(-1)];
    """
    rows, last = use(wavesmith.explain(text, mcpu="gfx942", opt_level=1).html(), steps)
    assert rows < 200
    assert last == "s_endpgm"


def test_r600s_passes_and_bundles_stay_linked(text, use):
    steps = """
    click("#source .row", "line_6;");
    const seen = { assembly: texts("#assembly .near .text") };
    for (const [at, name] of texts("#pass option").slice(1).entries()) {
      await showPass(at);
      seen[name.split(" ")[1]] = texts("#ir .near .text");
    }
    return seen;
    """
    report = wavesmith.explain(text.replace("amdgcn.workitem.id", "r600.read.tidig"), mcpu="cypress")
    seen = use(report.html(), steps)
    for name in ("select", "schedule", "allocate", "assembly"):
        assert sum(row.startswith("MEM_RAT") for row in seen[name]) == 1, name
        assert not any("BCNT" in row for row in seen[name]), name
