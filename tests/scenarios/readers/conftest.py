import pytest

from scenarios.readers import table
from scenarios.readers.trends import TrendOptions, read_trends


@pytest.fixture(params=["by row", "in bulk"])
def either_way(request, monkeypatch):
    """Long files are cut into cells by pandas, and must give what short ones do."""
    if request.param == "in bulk":
        monkeypatch.setattr(table, "BULK_SIZE", 0)


@pytest.fixture
def logs(tmp_path):
    """Reads texts as the files log.csv, log2.csv and so on."""

    def read(*texts, **options):
        paths = [tmp_path / f"log{i + 1 if i else ''}.csv" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return read_trends(paths, TrendOptions(**options))

    return read
