import pytest

from echosql.errors import InputError, LimitError

BOTH = [(None, ["545", "32"], {8: 1, 18: 2}), (None, [], {3: 0.5})]


@pytest.mark.parametrize(
    "text",
    [
        "545,32 8:1 18:2\n 3:0.5\n",
        "# made by a tool\n545,32 qid:1 8:1.0  18:2e0 # one\n\t3:.5 4:0 \n",
        "2 20 600\n545,32 8:1 18:2\n 3:0.5\n",
        "545, 32 8:1 18:2\n0 3:0.5\n",
        "Data\n545,32 8:1 18:2\n0 3:0.5\n",
        "\ufeff545,32 18:1 8:1 18:1\r\n\r\n 3:0.5\r\n",
    ],
)
def test_dialects(file, read, text):
    assert read(file("a.txt", text)) == BOTH


@pytest.mark.parametrize(
    "features", [[{9: 1, 2: 3}, {4: 1}], [{2: 3}, {4: 1}, {5: 1}], [{127003: 1}]]
)
def test_lshtc1_has_no_feature_zero(file, read, features):
    lines = [
        f"{row} 0:{row + 1} " + " ".join(f"{index}:{value}" for index, value in counts.items())
        for row, counts in enumerate(features)
    ]
    found = read(file("a.txt.gz", "\n".join(lines)))
    assert found == [(None, [str(row)] if row else [], it) for row, it in enumerate(features)]


def test_libsvm_keeps_feature_and_label_zero(file, read):
    found = read(file("a.txt", "0 0:2 1:1\n1 0:1\n"))
    assert found == [(None, ["0"], {0: 2, 1: 1}), (None, ["1"], {0: 1})]


def test_kaggle_test_file(file, read):
    found = read(file("test.csv", "Id,Data\n1,0 8:1\n2,0 9:2\n"), "predict")
    assert found == [("1", [], {8: 1}), ("2", [], {9: 2})]


def test_a_file_cut_short_is_noticed(file, read, caplog):
    read(file("a.txt", "3 20 600\n1 8:1\n"))
    assert "announces 3 and has 1" in caplog.text


def test_a_huge_index_is_just_a_name(file, read):
    assert read(file("a.txt", f"1 {2**62}:1\n"))[0][2] == {2**62: 1}


@pytest.mark.parametrize(
    "pair, error, message",
    [
        ("3:-1", InputError, "document 2: the feature 3:-1 is negative"),
        ("-3:1", InputError, "negative index"),
        ("3:nan", InputError, "not a finite number"),
        ("3:1e999", InputError, "not a finite number"),
        ("3:1e30", LimitError, "past the limit"),
        (f"{10**30}:1", InputError, "line 2 .* up to 18 digits"),
        ("3:", InputError, "line 2"),
        ("3:1:2 4", InputError, "line 2"),
        ("3:1 word", InputError, "line 2"),
    ],
)
def test_bad_features(file, read, pair, error, message):
    with pytest.raises(error, match=message):
        read(file("a.txt", f"1 1:1\n2 {pair}\n3 1:1\n"))


def test_text_and_features_do_not_mix(file, read):
    with pytest.raises(InputError, match="cannot be mixed"):
        read([file("a.txt", "1 1:1\n"), file("b.csv", "text,label\na,b\n")])
