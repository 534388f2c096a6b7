from mrviewer.workspace import warming


def test_warming_ends_with_its_parent_and_is_not_repeated_once_done(tmp_path, monkeypatch):
    monkeypatch.setattr(warming, "cache_folder", lambda: tmp_path)
    process = warming.start()
    process.stdin.close()
    assert process.wait(60) == 0 and not list(tmp_path.iterdir())
    monkeypatch.setattr(warming, "_edition", lambda: "1")
    (tmp_path / "warmed").write_text("1")
    assert warming.start() is None
