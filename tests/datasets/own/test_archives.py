import zipfile

import pytest

from polydomain import InputError
from polydomain_datasets.own import read_table


@pytest.fixture
def write_zip(tmp_path):
    def write_members(members):
        with zipfile.ZipFile(tmp_path / "tables.zip", "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "tables.zip"

    return write_members


def test_tables_with_equal_headers_are_stacked(read_content, shops, write_zip):
    second_half = shops.iloc[100:, ::-1].to_csv(index=False, sep="\t") + "Total,,,,,,\n".replace(",", "\t")
    path = write_zip({"b.tsv": second_half, "a.csv": shops[:100].to_csv(index=False), "about.txt": "Two exports."})
    table = read_table(path)
    assert (table.digest, table.sheet, sum(table.dropped.values())) == (read_content(shops).digest, None, 1)
    assert table.notes[:2] == ("The zip's 2 tables were stacked: a.csv, b.tsv.", "Not read from the zip: about.txt.")


def test_parquet_parts_are_stacked(read_content, shops, write_zip):
    path = write_zip({"0.parquet": shops[:100].to_parquet(), "1.parquet": shops[100:].to_parquet()})
    assert read_table(path).digest == read_content(shops).digest


@pytest.mark.parametrize("other", ["site,z\nc,3\nd,4\n", "site,y\n,kg\nc,3\nd,4\ne,5\n"])
def test_tables_with_different_columns_or_units_need_a_sheet(write_zip, other):
    path = write_zip({"a.csv": "site,y\na,1\nb,2\n", "b.csv": other})
    with pytest.raises(InputError, match=r"a\.csv and b\.csv differ in the columns 'y'"):
        read_table(path)
    assert read_table(path, "a.csv").frame["y"].tolist() == [1, 2]


def test_documentation_and_copies_in_another_format_are_not_stacked(read_content, shops, write_zip):
    members = {"shops.csv": shops.to_csv(index=False), "shops.parquet": shops.to_parquet(), "codebook.csv": "a,b\n1,2"}
    assert read_table(write_zip(members)).digest == read_content(shops).digest
