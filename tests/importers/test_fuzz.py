from tests.importers.fuzz import fuzz


def test_damaged_logs_never_raise_and_never_import_twice(tmp_path):
    fuzz(tmp_path, range(300))
