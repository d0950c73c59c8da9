import pymarc
import pytest

from echosql.errors import InputError


def record(number, *fields):
    made = pymarc.Record(force_utf8=True, leader="00000nam a2200000 i 4500")
    made.add_field(pymarc.Field("001", data=number))
    for tag, *pairs in fields:
        subfields = [pymarc.Subfield(pair[0], pair[1:]) for pair in pairs]
        made.add_field(pymarc.Field(tag, pymarc.Indicators(" ", "7"), subfields))
    return made


RECORDS = [
    record(
        "007",
        ("245", "aCrème :", "ba history /", "cby someone."),
        ("520", "aOn cream."),
        ("650", "aCream."),
        ("650", "aCooking", "xHistory.", "0(X)12", "0http://u/cooking"),
        ("651", "aU.S."),
    ),
    record("008", ("245", "aSoups"), ("650", "aCooking."), ("041", "aeng")),
]
ONE, TWO = "Crème : a history\nOn cream.", "Soups"


def as_xml(records):
    inside = b"".join(map(pymarc.record_to_xml, records))
    return b'<collection xmlns="http://www.loc.gov/MARC21/slim">' + inside + b"</collection>"


def as_binary(records):
    return b"".join(it.as_marc() for it in records) + b"\r\n"


@pytest.fixture(params=[as_xml, as_binary])
def path(request, file):
    return file("records.gz", request.param(RECORDS))


def test_title_and_summary_are_the_text_and_a_subject_field_the_labels(path, read, labels):
    expected = [("007", ["Cream", "http://u/cooking"], ONE), ("008", ["http://u/cooking"], TWO)]
    assert read(path, label_column="650") == expected
    assert read(path, label_column="650", format="marc") == expected
    assert labels(path, label_column=["650$a", "651"]) == [
        ["Cream", "Cooking", "U.S."],
        ["Cooking"],
    ]
    assert read(path, "predict") == [("007", [], ONE), ("008", [], TWO)]


def test_a_model_remembers_the_fields(path, documents):
    stream, rows = documents(path, text_column="245$a", label_column="651", field_column="041")
    assert [(row["text"], len(row["fields"])) for row in rows] == [("Crème", 0), ("Soups", 1)]
    assert documents(path, "learn", remembered=stream.reading)[1] == rows


def test_the_subject_field_must_be_named(path, read):
    with pytest.raises(InputError, match="'650', '651'.*--label-column"):
        read(path)


@pytest.mark.parametrize(("write", "message"), [(as_xml, "MARCXML"), (as_binary, "record 2")])
def test_a_file_cut_short(file, read, write, message):
    with pytest.raises(InputError, match=message):
        read(file("records", write(RECORDS)[:-30]), label_column="650")


def test_marc8(file, read):
    data = record("1", ("245", "aCrXeme")).as_marc().replace(b"X", b"\xe1")
    assert read(file("a.mrc", data[:9] + b" " + data[10:]), "predict")[0][2] == "Crème"
