from project import write


def test_clean_frees_only_what_nothing_needs(project):
    project.configure({".gitignore": "*.ckpt\n", "briefs/open.md": "Go on."})
    project.work("echo weights > a.ckpt")
    project.land()
    project.work(name="open")
    over, going = (project.repository.latest(name).folder for name in ("job", "open"))
    steps = project.root / ".git/delegate/store/steps"
    named, orphan = (steps / f"train-{digit * 24}" for digit in "12")
    for folder in (over / "opencode", going / "opencode", named, orphan):
        write(folder, {"data": "x"})
    project.sh("git switch -qc side")
    project.commit({"studies/s/records.jsonl": f'{{"key": "{"1" * 24}"}}'})
    project.sh("git switch -q main")
    places = [over / "opencode", orphan, over / "outputs", going / "opencode", named]

    assert "can be freed" in project.delegate("clean", "--dry-run").out
    assert all(place.exists() for place in places)
    assert project.json("clean")["freed"] > 0
    assert [place.exists() for place in places] == [False, False, True, True, True]
    project.delegate("clean", "--backups")
    assert [place.exists() for place in places] == [False, False, False, True, True]
    assert "job" not in project.sh("git for-each-ref refs/delegate")
    assert project.land("open").outcome == "landed"
