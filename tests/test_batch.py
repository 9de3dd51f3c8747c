"""`pcsdk batch` on a real Ray."""

import csv
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path

import cv2
import pytest
from batching import PATIENCE, Batches
from clips import BOX, HEIGHT, WIDTH, shelf, traffic, write_video
from drawn import text
from services import wait_until

import pcsdk
from pcsdk.formats.bundle import MODELS

parquet = pytest.importorskip("pyarrow.parquet")


@pytest.fixture
def batches(tmp_path, monkeypatch, nano):
    monkeypatch.chdir(tmp_path)
    nano.prompt(shelf(5), BOX).save("ball.json")
    with closing(Batches(tmp_path)) as batches:
        yield batches
        assert batches.noted("calls") == []


def png(count):
    return cv2.imencode(".png", shelf(count))[1].tobytes()


def write_pictures(counts):
    for name, count in counts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(png(count))
    return counts


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def family(driver):
    """The driver's children at any depth, with their command lines."""
    parents, found = {}, {driver: ""}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            parents[int(folder.name)] = parent, (folder / "cmdline").read_text()
        except OSError:
            continue
    for _ in range(4):
        found |= {pid: command for pid, (parent, command) in parents.items() if parent in found}
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def listening_on(pids):
    sockets = {os.path.realpath(file).rpartition("/")[2] for pid in pids for file in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_each_file_is_a_row_whatever_is_wrong_with_it(batches, nano):
    odd = ["=1+1/a.png", '=1+1/b, "c"\nd.png', "=1+1/e/größe 数.png", os.fsdecode(b"=1+1/f\xff.png")]
    pictures = write_pictures({**dict(zip(odd, (1, 2, 3, 4), strict=True)), "in/2.png": 5, "in/10.png": 0})
    neighbours = write_pictures({f"in/{name}.png": 2 for name in ["poise", "pole", *(f"z{n}" for n in range(20))]})
    write_pictures({"in/poison.png": 1, "in/.hidden.png": 1})
    Path("in/cut.png").write_bytes(png(3)[:500])
    Path("in/cut.mp4").write_bytes(write_video(Path("in/road.mp4"), traffic()).read_bytes()[:900])
    Path("in/gone.jpg").symlink_to("nothing")
    os.mkfifo("in/pipe.jpg")
    zones = pcsdk.Zones({"top": [(0, 0), (WIDTH, 0), (WIDTH, 90), (0, 90)]}, {"gate": [(0, 90), (WIDTH, 90)]})
    zones.save("zones.json")
    command = "=1+1", "in", "in/../in/2.png", "--prompt", "ball.json", "--zones", "zones.json", "-o", "out/counts.csv"

    status, output, errors = batches.run(*command, "--workers", 1)
    assert (status, output) == (1, "out/counts.csv: 33 rows; 29 counted now, 0 earlier, 4 failed\n"), errors
    assert errors.count("pcsdk: in/") == 4, errors
    table = read_csv("out/counts.csv")
    shown = [f"'{name}".replace("\udcff", "\\udcff") for name in odd]
    assert [row["file"] for row in table[:6]] == [*shown, "in/2.png", "in/10.png"]
    assert [int(row["count"]) for row in table[:6]] == list(pictures.values())
    rows = {row["file"]: row for row in table}
    assert {rows[name]["count"] for name in neighbours} == {"2"} and rows["in/2.png"]["zone top"] == "3"
    faults = {"cut.png": "cut off", "cut.mp4": "as a video", "gone.jpg": "not a file", "poison.png": "worker died"}
    for name, fault in faults.items():
        assert fault in rows[f"in/{name}"]["error"] and rows[f"in/{name}"]["count"] == ""
    road = rows["in/road.mp4"]
    assert [road[name] for name in ("count", "frames", "line gate down", "line gate up")] == ["4", "30", "2", "1"]


def test_after_a_worker_and_then_the_driver_are_killed_each_input_appears_once(batches):
    counts = write_pictures({f"in/{number}.png": number % 6 for number in range(120)})
    command = "in", "--prompt", "ball.json", "-o", "counts.parquet", "--workers", 2
    batches.hold("20.png")
    batches.hold("110.png")
    driver = batches.start(*command)
    worker = batches.holder("20.png")
    processes = family(driver.pid)
    assert worker in processes and not any("dashboard.py" in line for line in processes.values())
    loopback = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}
    assert set() < listening_on(filter(is_running, processes)) <= loopback
    os.kill(worker, signal.SIGKILL)
    batches.release("20.png")
    wait_until(lambda: batches.noted("opened").count("20.png") == 2, "another try", PATIENCE)
    batches.holder("110.png")
    wait_until(lambda: list(Path("counts.parquet.progress").glob("*.arrow")), "some rows", PATIENCE)
    processes = [pid for pid, line in family(driver.pid).items() if "Agent" not in line]  # those idle for a minute
    driver.kill()
    wait_until(lambda: not any(map(is_running, processes)), "Ray to end with its driver", PATIENCE)
    assert not Path("counts.parquet").exists()

    batches.release("110.png")
    counts |= write_pictures({"in/0.png": 5, "in/120.png": 3})  # one changed, and one new
    before = len(batches.noted("opened"))
    status, output, errors = batches.run(*command)
    assert status == 0, errors
    table = parquet.read_table("counts.parquet").to_pydict()
    assert list(zip(table["file"], table["count"], strict=True)) == list(counts.items())
    again = batches.noted("opened")[before:]
    assert "110.png" in again and len(again) < len(counts) and f"{len(again)} counted now" in output


def test_a_bucket_is_counted_on_a_cluster_into_a_bucket(batches):
    boto3 = pytest.importorskip("boto3")
    settings = batches.serve_buckets()
    keys = {f"aws_{name}": settings[name] for name in ("access_key_id", "secret_access_key")}
    config = boto3.session.Config(proxies={})
    s3 = boto3.client("s3", settings["region"], endpoint_url=settings["endpoint_url"], config=config, **keys)
    s3.create_bucket(Bucket="yard", CreateBucketConfiguration={"LocationConstraint": settings["region"]})
    video = write_video(Path("road.mp4"), traffic()).read_bytes()
    objects = {"a b+%20#?é.png": png(5), "day/2.png": png(2), "empty.jpg": b"", "road.mp4": video}
    for name, content in {**objects, ".trash/3.png": png(3), "notes.txt": b"", "../inside/4.png": png(4)}.items():
        s3.put_object(Bucket="yard", Key=os.path.normpath(f"in/{name}"), Body=content)
    marks = "--box", text(BOX), "--on", "s3://yard/in/a b+%20#?é.png"
    command = "s3://yard/in/", *marks, "--details", "-o", "s3://yard/out/counts.parquet"
    with batches.cluster() as address:
        status, output, errors = batches.run(*command, "--address", address)
        assert status == 1 and "3 counted now, 0 earlier, 1 failed" in output, errors
        s3.download_file("yard", "out/counts.parquet", "counts.parquet")
        first, second, empty, road = rows = parquet.read_table("counts.parquet").to_pylist()
        assert [row["file"] for row in rows] == [f"s3://yard/in/{name}" for name in objects]
        assert (first["count"], second["count"], road["count"]) == (5, 2, 4)
        assert empty["error"].startswith("s3://yard/in/empty.jpg is empty")
        assert len(first["boxes"]) == 5 and all(0 < x < WIDTH and 0 < y < HEIGHT for x, y in first["points"])
        assert road["frame_counts"] == [4] * 30 and road["frame_times"][-1] == 2.9

        shutil.copytree(MODELS / "nano", "ours")  # the node has another working folder, and so lacks it
        elsewhere = "--model", "/proc/self/cwd/ours", "-o", "other.parquet", "--workers", 1
        status, _, errors = batches.run(*command, *elsewhere, "--address", address)
        assert status == 2 and "ours is not a model" in errors.splitlines()[-1] and "Traceback" not in errors, errors

    s3.delete_object(Bucket="yard", Key="in/empty.jpg")
    status, output, errors = batches.run(*command)
    assert status == 0 and "3 rows; 0 counted now, 3 earlier" in output, errors
    status, _, errors = batches.run("s3://yard/none", *command[1:])
    assert status == 2 and "s3://yard/none does not exist" in errors
