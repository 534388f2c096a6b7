import json
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest

import mrviewer
from mrviewer.cli import main
from mrviewer.io.formats.tables import read_table
from tests.scans import write


def batch(folder, out, *options):
    return main(["batch", str(folder / "cohort.csv"), str(folder / "recipe.toml"), "-o", str(out), *options])


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_batch_gives_the_single_commands_files(cohort, tmp_path):
    folder, out = cohort(), tmp_path / "out"
    assert batch(folder, out) == 0
    first, second = (str(folder / name) for name in ("a1.nii", "b1.nii"))
    main(["fuse", first, second, "--independent", "-o", str(tmp_path / "one")])
    main(["fuse", str(tmp_path / "one/p.nii.gz"), first, "-o", str(tmp_path / "two")])
    for single, step in (("one", "fuse"), ("two", "again")):
        for file in (tmp_path / single).iterdir():
            assert file.read_bytes() == (out / "s1" / step / file.name).read_bytes(), file
    summary = read_table(out / "summary.csv")
    assert summary.columns == (
        "subject",
        "group",
        "status",
        "reason",
        "fuse.effective_maps",
        "again.effective_maps",
    )
    measured = json.loads((tmp_path / "two/result.json").read_text())["measures"]["effective_maps"]
    assert summary.numbers("again.effective_maps")[1] == measured


def test_bad_subjects_stop_no_other_and_leak_no_path_or_name(cohort, tmp_path, capfd):
    folder, out = cohort(5), tmp_path / "out"
    (folder / "a0.nii").unlink()
    (folder / "b2.nii").write_bytes(b"not an image" * 100)
    edit(folder / "cohort.csv", "a3.nii", "")
    edit(folder / "cohort.csv", "s4", "=<b>../s4")
    edit(folder / "cohort.csv", ".nii\n", ".nii,Jane Doe,1960-01-02,scans/Jane Doe/t1\n")
    edit(folder / "cohort.csv", "second\n", "second,Patient Name,Date of birth,unused\n")
    assert batch(folder, out) == 3
    summary = read_table(out / "summary.csv")
    assert summary.texts("status") == ["failed", "done", "failed", "failed", "done"]
    reasons = summary.texts("reason", required=False)
    assert reasons[0] == "first: there is no such file." and reasons[3] == "first has no value."
    assert reasons[2].startswith("fuse: second: ")
    told = capfd.readouterr().err
    assert told.startswith("s0 cannot be run") and "people: Patient Name, Date of birth, unused." in told
    assert "'=<b>" in (out / "summary.csv").read_text() and (out / "__b____s4/fuse/p.nii.gz").exists()
    for file in filter(lambda path: path.is_file(), out.rglob("*")):
        assert b"Jane" not in file.read_bytes() and b"1960-01" not in file.read_bytes(), file
    page = (out / "overview.html").read_text()
    assert page.index(">s2 ") < page.index(">s1 ") and 's1/fuse/thumbnail.png"' in page


def test_a_second_run_redoes_only_what_changed(cohort, tmp_path):
    folder, out = cohort(4), tmp_path / "out"

    def redone():
        before = {path: path.stat().st_mtime_ns for path in out.glob("*/*/result.json")}
        assert batch(folder, out) == 0
        now = out.glob("*/*/result.json")
        return {
            str(path.parent.relative_to(out)) for path in now if path.stat().st_mtime_ns != before.get(path)
        }

    assert len(redone()) == 8
    (out / "s0/fuse/my notes.txt").write_text("mine")
    write(folder / "b0.nii", np.random.default_rng(9).random((16, 16, 12)))
    (out / "s1/again/.finished.json").write_text('{"cut sh')
    (out / "s2/fuse/p.nii.gz").unlink()
    folder = shutil.move(folder, tmp_path / "moved")
    assert redone() == {"s0/fuse", "s0/again", "s1/again", "s2/fuse"}
    assert (out / "s0/fuse/my notes.txt").exists()
    edit(folder / "recipe.toml", 'name = "again"', 'name = "again"\nindependent = true')
    assert redone() == {f"s{number}/again" for number in range(4)}


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("cohort.csv", "second", "other", "there is no column second"),
        ("cohort.csv", "s2,", "S1,", "row 4: subject S1 is in an earlier row"),
        ("cohort.csv", ",a", ",gone", "no subject can be run"),
        ("recipe.toml", "independent", "indepndent", "step 1: fuse has no option indepndent"),
        ("recipe.toml", "= true", '= "perhaps"', "step 1: Assume independent"),
        ("recipe.toml", 'name = "again"', "", "step 2: an earlier step is also called fuse"),
        ("recipe.toml", '"again"', '"../again"', "may hold only letters"),
        ("recipe.toml", '"{second}"', '"again/p"', "not made until a later step"),
        ("recipe.toml", "fuse/p", "fues/p", "no step makes fues/p"),
        ("recipe.toml", 'maps = ["fuse/p", "{first}"]', "", "step 2: Maps: this is needed"),
        ("recipe.toml", '"1"', "2", "needs a newer mrviewer"),
        ("recipe.toml", "]]", "]", "not valid TOML"),
    ],
)
def test_a_wrong_table_or_recipe_is_refused_before_any_work(cohort, tmp_path, capfd, file, old, new, cause):
    folder = cohort()
    edit(folder / file, old, new)
    assert batch(folder, tmp_path / "out") == 2
    message = capfd.readouterr().err
    assert file in message and cause in message and not (tmp_path / "out").exists()


def test_a_bids_folder_pairs_each_session_with_the_one_before(tmp_path):
    root = tmp_path / "bids"
    for subject, session in (("01", 2), ("01", 10), ("02", 1)):
        folder = root / f"sub-{subject}/ses-{session}/anat"
        folder.mkdir(parents=True)
        write(
            folder / f"sub-{subject}_ses-{session}_FLAIR.nii.gz",
            np.random.default_rng(session).random((9, 9, 9)),
        )
    (root / "participants.tsv").write_text("participant_id\tage\nsub-01\t61\nsub-02\t70\n")
    (tmp_path / "recipe.toml").write_text(
        '[[step]]\ncommand = "fuse"\nmaps = ["{previous_FLAIR}", "{FLAIR}"]'
    )
    summary = mrviewer.run_batch(root, tmp_path / "recipe.toml", tmp_path / "out")
    assert [row[:4] for row in summary.rows] == [("sub-01", "ses-10", "61", "done")]
    inputs = json.loads((tmp_path / "out/sub-01_ses-10/fuse/result.json").read_text())["inputs"]["maps"]
    assert [each["sha256"] for each in inputs] == [
        mrviewer.load(next(root.glob(f"*/ses-{session}/anat/*"))).source.sha256 for session in (2, 10)
    ]


def test_a_process_that_dies_fails_only_its_own_subject(cohort, tmp_path):
    folder, killed = cohort(8), []

    def kill_one(_done, label):
        if label.startswith("3 of") and not killed:
            children = (each.as_dict(["pid", "cmdline"]) for each in psutil.Process().children())
            workers = [
                psutil.Process(each["pid"]) for each in children if "LokyProcess" in str(each["cmdline"])
            ]
            killed.append(workers[0].kill())

    task = mrviewer.Task(on_progress=kill_one)
    summary = mrviewer.run_batch(folder / "cohort.csv", folder / "recipe.toml", tmp_path / "out", task=task)
    assert killed and summary.texts("status").count("done") >= 7
    assert all("died" in reason for reason in summary.texts("reason", required=False) if reason)


def test_a_dask_cluster_loses_a_worker_and_no_subject(cohort, tmp_path):
    folder, out, contact = cohort(24), tmp_path / "out", tmp_path / "scheduler.json"
    dask = [sys.executable, "-m", "dask"]
    local = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        str(contact),
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    worker = [*dask, "worker", *local, "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path)]
    commands = ([*dask, "scheduler", *local, "--port", "0"], worker, worker)
    processes = [subprocess.Popen(each, stderr=subprocess.DEVNULL, cwd=tmp_path) for each in commands]
    try:
        from distributed import Client

        with Client(scheduler_file=str(contact), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        finished_at_the_kill = []

        def kill_one(done, _label):
            if done > 0 and not finished_at_the_kill:
                processes[1].kill()
                finished_at_the_kill.append(len(list(out.glob("*/again/.finished.json"))))

        summary = mrviewer.run_batch(
            folder / "cohort.csv",
            folder / "recipe.toml",
            out,
            scheduler=address,
            task=mrviewer.Task(on_progress=kill_one),
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert finished_at_the_kill[0] < 24 and summary.texts("status") == ["done"] * 24
    single = mrviewer.fuse([folder / "a23.nii", folder / "b23.nii"], independent=True).maps["p"]
    np.testing.assert_array_equal(mrviewer.load(out / "s23/fuse/p.nii.gz").data, single.data)


def test_qa_of_a_folder_with_two_echoes_is_as_the_single_command_has_it(data, tmp_path):
    folder = data / "dicom/phantom-pd-t2/In"
    (tmp_path / "cohort.csv").write_text(f"subject,phantom\nmonday,{folder}\n")
    (tmp_path / "recipe.toml").write_text('[[step]]\ncommand = "qa"\nscans = ["{phantom}"]')
    summary = mrviewer.run_batch(tmp_path / "cohort.csv", tmp_path / "recipe.toml", tmp_path / "out")
    assert summary.numbers("snr").tolist() == [mrviewer.qa([folder]).measures["snr"].value]
