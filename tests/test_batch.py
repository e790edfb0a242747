import itertools
import json
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import facesweep

SAMPLE = facesweep.sample_photo()


def test_it_is_lazy_and_in_order():
    taken = itertools.count()
    endless = (SAMPLE if next(taken) % 3 else "missing.jpg" for _ in itertools.count())
    results = list(itertools.islice(facesweep.detect_many(endless, workers=2, min_size=60), 7))
    assert [result.error is None for result in results] == [False, True, True] * 2 + [False]
    assert "missing.jpg" in str(results[0].error) and len(results[1].detections) == 1 and next(taken) < 20
    with pytest.raises(TypeError, match="find_images"):
        facesweep.detect_many("photos")


def test_any_executor_gives_the_same(monkeypatch):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        executor.submit(int).result()
        monkeypatch.chdir(SAMPLE.parent)  # after the workers have started
        results = list(facesweep.detect_many([SAMPLE.name, "missing.jpg"] * 9, "viola-jones", executor=executor))
    assert all(result.detections == facesweep.detect(SAMPLE, "viola-jones") for result in results[::2])
    assert len(results) == 18 and all(isinstance(result.error, facesweep.ImageError) for result in results[1::2])


@pytest.mark.slow
def test_a_dask_cluster_reports_every_photo_once_though_a_worker_is_killed(run):
    import psutil
    from distributed import Client, LocalCluster

    Path("many").mkdir()
    names = [f"many/{number:03}.jpg" for number in range(600)]
    for name in names:
        Path(name).symlink_to(SAMPLE)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        with Client(cluster) as client:
            victim = psutil.Process(next(iter(client.run(lambda: __import__("os").getpid()).values())))
        output, done_at_the_kill = Path("out.jsonl").absolute(), []

        def kill_in_mid_run():
            for _ in range(6000):
                if output.exists() and (count := output.read_text().count("\n")) > 30:
                    victim.kill()
                    return done_at_the_kill.append(count)
                time.sleep(0.01)

        killer = threading.Thread(target=kill_in_mid_run)
        killer.start()
        result = run("detect", "many", "--scheduler", cluster.scheduler_address, "--output", output)
        killer.join()
    records = [json.loads(line) for line in output.read_text().splitlines()]
    assert result.exit_code == 0 and done_at_the_kill[0] < 500
    assert [record["image"] for record in records] == names and all(len(r["detections"]) == 1 for r in records)
