from nudgelab.tools import terminal


def test_without_a_terminal_only_long_work_prints_its_progress(monkeypatch, capsys):
    with terminal.progress_bar("Quick", 4) as report:
        report(4)
    monkeypatch.setattr(terminal, "LINE_PERIOD", 0.0)
    with terminal.progress_bar("Long", 4) as report:
        report(1)
        report(5, 10)
    assert capsys.readouterr() == ("", "Long: 25%\nLong: 50%\n")


def test_runs_that_start_in_the_same_second_get_folders_of_their_own():
    assert len({terminal.new_run_folder("run") for _ in range(3)}) > 1
