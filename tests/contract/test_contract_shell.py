import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from farm.android.link import Overdue
from farm.android.props import identify
from farm.android.server import Attached
from farm.clock import Deadline
from farm.errors import FarmFault, InputError, PhoneLost

AWKWARD = [
    "it's",
    'say "hi"',
    "$(echo x) `echo y` $HOME",
    "two\nlines\r\n",
    "🦊 一只狐狸",
    "a;b && c | d > e",
    "\\n \\",
    "{a,b} * ~ # !",
    "-n",
    " ",
    "",
]


def lines_of(stream):
    with pytest.raises(EOFError):
        while True:
            yield stream.readline(10)


@pytest.mark.parametrize("text", AWKWARD)
def test_an_argument_arrives_as_typed(phone, text):
    assert phone.run(["printf", "%s", "<", text, ">"]).stdout == f"<{text}>"


def test_random_arguments_arrive_as_typed(phone):
    rng = random.Random(1)
    words = ["".join(rng.choices("".join(AWKWARD), k=rng.randrange(12))) for _ in range(500)]
    argv = [part for word in words for part in ("\x1f", word)]
    assert phone.run(["printf", "%s", *argv]).stdout.split("\x1f")[1:] == words


@pytest.mark.parametrize("text", ["a\0b", "x" * 70_000], ids=["nul", "long"])
def test_what_adb_cannot_carry_is_refused(phone, text):
    with pytest.raises(InputError, match="65,535"):
        phone.run(["echo", text])


def test_a_long_argument_within_the_limit_works(phone):
    assert len(phone.run(["printf", "%s", "x" * 60_000]).stdout) == 60_000


def test_exit_codes_and_streams_are_kept_apart(phone):
    assert phone.run(["false"], check=False).code == 1
    unknown = phone.run(["nosuch"], check=False)
    assert (unknown.code, unknown.stdout) == (127, "")
    assert "nosuch: inaccessible or not found" in unknown.stderr


def test_a_failure_names_the_phone_the_command_and_the_reason(phone):
    with pytest.raises(FarmFault, match=f"{phone.serial}: `ls /nope`.*No such file") as caught:
        phone.run(["ls", "/nope"])
    assert not isinstance(caught.value, PhoneLost)
    with pytest.raises(FarmFault, match="No such file"):
        phone.run_bytes(["cat", "/nope"])


def test_stdin_is_closed(phone):
    assert phone.run(["cat"], timeout=5).stdout == ""


def test_big_binary_output_is_whole(phone, folder):
    data = random.Random(2).randbytes(16 << 20)
    phone.push(data, f"{folder}/big")
    assert phone.run_bytes(["cat", f"{folder}/big"]) == data
    phone.run(["rm", "-rf", folder])


def test_a_slow_command_misses_its_deadline(phone):
    with pytest.raises(Overdue, match="sleep 60"):
        phone.run(["sleep", "60"], timeout=0.2)
    assert phone.alive()


def test_a_quiet_command_may_outlast_the_phones_own_timeout(phone):
    assert replace(phone, timeout=1).run(["sleep", "1.3"], timeout=30).code == 0


def test_threads_get_their_own_answers(phone):
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda n: phone.run(["echo", str(n)]).stdout, range(100))
    assert list(answers) == [f"{n}\n" for n in range(100)]


def test_a_stream_gives_lines_then_its_code(phone):
    with phone.stream(["printf", "%s", "one\r\n\n🦊 last"]) as stream:
        assert list(lines_of(stream)) == ["one", "", "🦊 last"]
    assert stream.code == 0
    with phone.stream(["ls", "/nope"]) as stream:
        assert list(lines_of(stream)) == ["ls: /nope: No such file or directory"]
    assert stream.code == 1


def test_closing_a_quiet_stream_frees_its_reader(phone):
    stream = phone.stream(["sleep", "60"])
    assert stream.readline(0) is None
    assert stream.readline(0.05) is None
    threading.Timer(0.1, stream.close).start()
    with pytest.raises(EOFError):
        stream.readline(30)
    assert stream.code is None


def test_a_cut_stream_is_not_a_clean_end(bench, phone):
    with phone.stream(["sleep", "60"]) as stream:
        bench.drop()
        with pytest.raises(PhoneLost, match=phone.serial):
            stream.readline(30)
    phone.wait_until_booted(Deadline(20))


def test_every_operation_on_a_frozen_phone_ends(bench, phone, tmp_path):
    hasty = replace(phone, timeout=0.3)
    operations = [
        lambda: hasty.run(["true"]),
        lambda: hasty.run(["true"], timeout=3600),
        lambda: hasty.stream(["true"]),
        lambda: hasty.push(b"x", "/data/local/tmp/frozen"),
        lambda: hasty.pull("/proc/uptime", tmp_path / "pulled"),
        lambda: hasty.connect("tcp:8081"),
        lambda: hasty.reverse(1),
    ]
    with bench.frozen(), ThreadPoolExecutor(len(operations)) as pool:
        for future in [pool.submit(operation) for operation in operations]:
            assert isinstance(future.exception(20), PhoneLost)
        assert Attached(phone.serial, "device") in phone.server.attached()
        assert not hasty.alive()
    assert not list(tmp_path.iterdir())
    phone.wait_until_booted(Deadline(20))


def test_an_unknown_serial_is_a_lost_phone(phone):
    with pytest.raises(PhoneLost, match=r"GONE.*not found"):
        phone.server.phone("GONE").run(["true"])


def test_the_phone_says_what_it_is(phone):
    identity = identify(phone.props())
    assert (identity.platform, identity.soc_manufacturer) == ("mt6993", "Mediatek")
    assert len(phone.boot_id()) == 36
    assert phone.boot_id() == phone.boot_id()
    assert 0 < phone.uptime() <= phone.uptime()
    assert phone.boot_reason()


@pytest.mark.parametrize("spec", ["tcp:8081", "localabstract:farm-echo"])
def test_a_socket_on_the_phone_is_reached_once_it_listens(bench, phone, spec):
    with pytest.raises(ConnectionRefusedError, match=spec):
        phone.connect(spec)
    with bench.echoing(spec):
        for _ in Deadline(20).polls(0.02):
            try:
                connection = phone.connect(spec)
                break
            except ConnectionRefusedError:
                continue
        with connection:
            connection.sendall(b"\0ping")
            assert connection.makefile("rb").read(5) == b"\0ping"


def test_two_reverses_both_lead_to_the_host(bench, phone):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ports = {server: phone.reverse(server.getsockname()[1]) for server in (one, two)}
        for server, port in ports.items():
            server.settimeout(10)
            with bench.dialling(port), server.accept()[0] as connection:
                assert connection.recv(5, socket.MSG_WAITALL) == b"hello"
    for port in [*ports.values(), *ports.values()]:
        phone.remove_reverse(port)
    with pytest.raises(ConnectionRefusedError):
        phone.connect(f"tcp:{port}")
