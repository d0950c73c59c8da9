"""CSV and TSV as people save them: the same documents, or a message that names the cause."""

import gzip

import pytest

from echosql.errors import InputError, LimitError, SettingError
from echosql.formats import files
from echosql.formats.documents import rows

EXPECTED = [("1", ["café"], "one, two"), ("2", ["b"], "three")]


@pytest.mark.parametrize(
    "text",
    [
        "id;text;label\n1;one, two;café\n2;three;b\n",
        'Text\nID,7\nid,text,"Our\nnotes",label\n1,"one, two",,café\n2,three,,b\n',
        "id|text|label\n1|one, two|café\n2|three|b\n",
        "sep=;\nid;text;label\n1;one, two;café\n2;three;b\n",
        ' ID , Text , LABEL \n1, "one, two", café \n2,three,\tb\n',
        'The "best" export,,\n\n,,\nid,text,label\n1,"one, two",café\n,,\n , , \n2,three,b\n',
        ',id,text,label,\n0,1,"one, two",cafe\u0301,\n1,2,three,b,\n',
        'id,text,label\n1,"one, two",café\u200b\nid,text,label\n\ufeff2,three,b\0',
        '"label"\t"id"\t"text"\n"café"\t"1"\t"one, two"\n"b"\t"2"\t"three"\n',
        'id,text,label\n1,"one, two","[""café"", "" café"", ""cafe\u0301""]"\n2,three,b\n',
    ],
)
def test_ordinary_files(file, read, text):
    assert read(file("a.csv", text)) == EXPECTED


@pytest.mark.parametrize("mark", [",", "\t"])
def test_quoted_line_breaks(file, read, mark):
    for text in ('text,label\n"a\r\n\r\nb",x\nc,y\n', 'label,text\nx,"a\n\nb"\ny,c\n'):
        found = read(file("a.txt", text.replace(",", mark)))
        assert found == [(None, ["x"], "a\n\nb"), (None, ["y"], "c")]


def test_quotes_that_are_mere_text(file, read):
    texts = ['"Open at the start', 'a 5" disk', 'closed at the end"']
    tsv = "label\ttext\n" + "".join(f"x\t{text}\n" for text in texts)
    assert [text for _, _, text in read(file("a.tsv", tsv))] == texts
    assert read(file("a.csv", 'text,label\na 5" disk,x\n'))[0][2] == 'a 5" disk'


def test_nothing_is_retyped(file, read):
    labels = ["007", "7", "1.10", "1.1", "yes", "true", "NA", "null", "1e3", "2020-01-02"]
    text = "id,text,label\n" + "".join(f"{label},{label},{label}\n" for label in labels)
    assert read(file("a.csv", text)) == [(label, [label], label) for label in labels]


def test_a_ten_megabyte_document(file, read):
    text = "word\n" * 2_000_000
    assert read(file("a.csv", f'text,label\n"{text}",a\nb,c\n'))[0][2] == text


def test_rows_across_chunks_and_batches(file, read, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", 1000)
    text = "id,text,label\n" + "".join(f'{n},"a\nb {n}",c{n % 7}\n' for n in range(9000))
    assert read(file("a.csv", text)) == [(str(n), [f"c{n % 7}"], f"a\nb {n}") for n in range(9000)]


def test_ids_can_be_ignored(file, read):
    assert read(file("a.csv", "id,body,label\n1,a,b\n"), id_column="none") == [(None, ["b"], "a")]


def test_a_document_that_looks_like_a_header(file, read):
    assert read(file("a.txt", "__label__a , text , id\n")) == [(None, ["a"], ", text , id")]
    assert read(file("a.tsv", "Text\t<u:a>\n")) == [(None, ["u:a"], "Text")]


def test_no_header(file, read):
    path = file("a.csv", "a,first\nb,second\n")
    with pytest.raises(InputError, match="no header.*by number"):
        read(path)
    found = read(path, text_column="2", label_column="1")
    assert found == [(None, ["a"], "first"), (None, ["b"], "second")]


def test_an_empty_text_keeps_its_place(file, read):
    assert [row[2] for row in read(file("a.csv", "text\na\n\nb\n"), "predict")] == ["a", None, "b"]
    assert [row[2] for row in read(file("a.txt", "a\n\nb\n"), "predict")] == ["a", "", "b"]


@pytest.mark.parametrize(
    "content, message",
    [
        ("title,body,label\na,b,c\n", "no column named 'text'.*'title', 'body'.*--text-column"),
        ("text,topic\na,b\n", "no labelled row.*'topic'.*--label-column"),
        ("text,label,labels\na,b,c\n", "several columns.*--label-column"),
        ("text,text,label\na,b,c\n", "several columns.*Rename"),
        ('text,label\na,"b, c"\n', "has a comma.*--label-separator ','.*none"),
        ("text,label\na,b|c\n", r"has a bar.*--label-separator '\|'"),
        ("text,label\na,b\nc,d,e\n", "row 3 has 3 cells"),
        ('text,label\n"a,b\nc,d\n"e,f\n', "line 4: a quote is out of place"),
        ('text,label\na,b\n"c,d\n', "a quote is out of place"),
        ("text,label,accepted\na,b,no\n", "may be a review sheet.*--label-column"),
        ("text,label\ncafé,b\n".encode("cp1252"), "wrong encoding.*--encoding cp1252"),
        ("text,label\na,b\n".encode("utf-16"), "wrong encoding.*utf-16"),
        ("text,label\na,b\n".encode("utf-16-le"), "--encoding utf-16-le"),
        (gzip.compress(b"text,label\na,b\n" * 99)[:-9], "damaged, cut short"),
    ],
)
def test_what_is_ambiguous_or_broken_names_its_cause(file, read, content, message):
    with pytest.raises(InputError, match=message):
        read(file("a.csv", content))


def test_the_options_that_settle_it(file, read):
    path = file("a.csv", 'text,label,accepted\né,"b, c,b,",no\n'.encode("utf-16"))
    given = {"encoding": "utf-16", "label_column": "label"}
    assert read(path, label_separator=",", **given) == [(None, ["b", "c"], "é")]
    assert read(path, label_separator="none", **given) == [(None, ["b, c,b,"], "é")]
    with pytest.raises(SettingError, match="not an encoding"):
        read(path, encoding="zip")


def test_a_mistyped_column_is_not_read_as_plain_lines(file, read):
    with pytest.raises(InputError, match="first row is 'title', 'body'"):
        read(file("piped", "title,body\na,b\n"), "predict", text_column="bdoy")


def test_plain_text_cannot_train(file, read):
    with pytest.raises(InputError, match="No labelled row.*plain text"):
        read(file("a.txt", "one sentence here\nand another one\n"))


def test_oddities_get_one_counted_notice_each(file, read, caplog):
    read(file("a.csv", "text,label\n" + "short\n\n" * 500 + 'a,Sport\nb,"sport,"\nc,1.10\nd,11.0'))
    assert len(caplog.messages) == 3
    assert "too few cells, read with the rest empty: 500 (row 2; row 4; row 6; …)" in caplog.text
    assert "Empty rows, skipped: 500." in caplog.text
    assert "case or punctuation" in caplog.text and ": 1 ('Sport' and 'sport,')" in caplog.text


def test_limits(file, read, monkeypatch):
    with pytest.raises(LimitError, match="4,096 bytes"):
        read(file("a.csv", f"text,label\na,{'b' * 4097}\n"))
    monkeypatch.setattr(rows, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(LimitError, match="Document 2 of .* has 101 bytes"):
        read(file("a.csv", f"text,label\n{'a' * 100},b\n{'a' * 101},b\n"))
    monkeypatch.setattr(files, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(LimitError, match="a line past the limit"):
        read(file("a.txt.gz", "a" * 3_000_000))
