"""Time and peak memory of `farm explain` on a 100 MB log and on 1,000 reports.

    python benchmarks/explain.py [--against OTHER_CHECKOUT]

With another checkout, the log is explained by both in one run, and the ratios are printed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
LOG_BYTES, REPORTS = 100 * 1024**2, 1000
USUAL = [
    "D BufferQueueProducer: [VRI[Main]#{n}](id:54bd{n:08x},api:1,p:{p},c:{p}) queueBuffer: fps={n}",
    "I WifiHAL : event received NL80211_CMD_VENDOR, vendor_id = 0x{n:x}, subcmd = 0x{p:x}",
    "W ActivityManager: Unable to start service Intent {{ cmp=org.example.a{n}/.S }}: not found",
    "D SurfaceFlinger: [Display] setMode: fps 120, layer com.example.paint/.Main#{n}, pid {p}",
    "E libPowerHal: perfLockAcq hdl:{n}, pid:{p}, ioctl failed with code -1: Invalid argument",
    "I thermal_core: zone mtktsAP temp={n} level=0, cooler cpu_adaptive_0 state={p} limit=none",
] * 16 + [
    "I Launcher: 正在刷新桌面，共 {n} 个图标",
    "I Launcher: 天气已更新：{n}",
    'W app     : type=1400 audit(0.0:{n}): avc: denied {{ read }} for name="prop" permissive=0',
]
MATCHED = [
    "I ActivityManager: Start proc {n}:org.example.app{p}/u0a{p} for broadcast",
    "I lowmemorykiller: Kill 'org.example.app{p}' ({n}), uid 10{p}, oom_score_adj 905 to free 9kB",
    "I OplusHansManager: freeze uid: 10{p} org.example.app{p} pids: [{n}] scene: LcdOn",
    "W System.err: java.net.SocketTimeoutException: timeout after {n} ms",
]
CRASH = "F libc    : Fatal signal 11 (SIGSEGV), code 1 in tid 9 (t), pid 9 (m.example.paint)"


def write_log(path: Path) -> None:
    """A whole phone's log. One line in 200 matches a rule, and the app crashes at the end."""
    chance = random.Random(1)
    with path.open("wb") as file:
        while file.tell() < LOG_BYTES:
            pid = chance.randrange(200, 260)
            line = chance.choice(MATCHED if chance.random() < 0.005 else USUAL)
            text = line.format(n=chance.randrange(1000, 32000), p=pid)
            file.write(f"01-02 03:04:05.678 {pid:5} {pid:5} {text}\n".encode())
        file.write(f"01-02 03:04:05.678     9     9 {CRASH}\n".encode())


def write_reports(folder: Path) -> None:
    """Self-checks in Chinese, and every third with 100 lines of log. Every tenth is in GBK."""
    chance = random.Random(2)
    folder.mkdir()
    for number in range(REPORTS):
        text = (
            f"芯片：{chance.choice(['MT6993', 'MT6991', '天玑8400'])}\n"
            f"系统：ColorOS 16.0.{number % 3}\n"
            f"构建号：{100 + number % 5}\n已加载：libneuronusdk_adapter.mtk.so\n版本：8.2.26\n"
            f"设备数：{number % 2 * 3}\ndit0 编译 rc=6\n可用内存：{3000 + number} MB\n"
        )
        lines = (chance.choice(USUAL).format(n=number, p=7) for _ in range(100))
        text += "".join(f"01-02 03:04:05.678 7 7 {line}\n" for line in lines) * (number % 3 == 0)
        (folder / f"{number}.txt").write_text(text, "utf-8" if number % 10 else "gbk")


def measure(checkout: Path, path: Path) -> tuple[float, float, float, object]:
    """Seconds on the clock, seconds of CPU, peak MB and the answer."""
    command = [sys.executable, "-m", "farm", "explain", str(path), "--json"]
    env, start = {**os.environ, "PYTHONPATH": str(checkout)}, time.perf_counter()
    with subprocess.Popen(command, cwd=checkout, env=env, stdout=subprocess.PIPE) as child:
        answer = json.load(child.stdout)
        used = os.wait4(child.pid, 0)[2]
    return time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--against", type=Path, help="another checkout, such as the last release")
    other = parser.parse_args().against
    with tempfile.TemporaryDirectory() as name:
        log, reports = Path(name, "log.txt"), Path(name, "reports")
        write_log(log)
        write_reports(reports)
        clock, cpu, memory, pile = measure(ROOT, reports)
        assert pile["reports"] == REPORTS, pile["unread"]
        print(f"{REPORTS:,} reports: {clock:.1f} s ({cpu:.1f} s of CPU), {memory:.0f} MB")
        clock, cpu, memory, (report,) = measure(ROOT, log)
        assert report["causes"] == ["native-crash"], report["causes"]
        print(f"100 MB log: {clock:.1f} s ({cpu:.1f} s of CPU), {memory:.0f} MB")
        if other:
            old = measure(other.resolve(), log)
            print(f"the other checkout: {old[0]:.1f} s ({old[1]:.1f} s of CPU), {old[2]:.0f} MB")
            print(
                f"ratios: {cpu / old[1]:.2f} of its CPU time, {memory / old[2]:.2f} of its memory"
            )


if __name__ == "__main__":
    main()
