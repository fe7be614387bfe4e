"""Users' corpora and tables, and articles from markup and from Wikipedia's API."""

import json
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from server import serve

from nla_paper.base.errors import InputError
from nla_paper.base.tables import read_rows
from nla_paper.commands.adjudicate import read_gold
from nla_paper.corpus.prose import clean_prose
from nla_paper.corpus.wikipedia import fetch_articles
from nla_paper.corpus.wikitext import wiki_prose
from nla_paper.study.articles import load_articles

ROWS = [{"title": "NA", "text": 'Café, "quoted";\nsecond line'}, {"title": "007", "text": "a\u2028b"}]
CSV = 'title,text\nNA,"Café, ""quoted"";\nsecond line"\n007,a\u2028b\n'
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("title,text\n", " Title , TEXT\r\n")),
        (
            "a.csv",
            'Export of 2 rows\n\ntitle;text;\nNA;"Café, ""quoted"";\nsecond line";\n;;\n007;a\u2028b;\n',
        ),
        ("a.jsonl", LINES),
        ("a.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\r\n"),
        ("a.json", json.dumps(ROWS, indent=2)),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_rows(tmp_path / name, ["title", "text"]) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV.encode("cp1252", "replace"), "not UTF-8"),
        ("a.csv", CSV.encode("utf-16-le"), "not UTF-8"),
        ("a.csv", b"title,text\nA,one, two\n", "line 2: more cells"),
        ("a.csv", b'title,text\nA,"open\nB,two\n', "line 3"),
        ("a.csv", b"title,text,\nA,one, and two\n", "line 2: more cells"),
        ("a.tsv", b'title\ttext\nA\t"One\nB\tTwo.\nC\tthree"\n', "line 4: a quotation mark"),
        ("a.csv", b'title,text\nA,"One\nB,Two.\nC,three"\n', "line 4: a quotation mark"),
        ("a.csv", b"name,body\nA,one\n", "no header row"),
        ("a.csv", b"title,text,Text\nA,one,two\n", "two columns"),
        ("a.jsonl", b'{"title": "A", "text": "x"}\n{"title": "B"', "line 2"),
        ("a.jsonl", b'{"title": "A", "text": null}', "row 1: no value for 'text'"),
        ("a.jsonl", b"", "no rows"),
        ("a.parquet", b"PAR1", "not a readable Parquet"),
        ("a.xlsx", b"PK", "not a .jsonl"),
    ],
)
def test_an_unreadable_table_names_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_rows(tmp_path / name, ["title", "text"])


def articles(corpus, av="none"):
    return load_articles(corpus=str(corpus), av=str(av), n_articles=9, seed=0)


def test_a_folder_and_a_table_give_the_same_articles(tmp_path):
    texts = {name: f"{name} is here.\nIt has a second line." * 20 for name in ["Ant", "Bee", "Cat"]}
    (tmp_path / "folder").mkdir()
    for name, text in texts.items():
        (tmp_path / "folder" / f"{name}.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    pd.DataFrame({"title": list(texts), "text": list(texts.values())})[::-1].to_parquet(
        tmp_path / "all.parquet"
    )
    pd.testing.assert_frame_equal(articles(tmp_path / "folder"), articles(tmp_path / "all.parquet"))


def test_a_folders_files_are_read_or_named_and_lose_their_front_matter(tmp_path, capsys):
    prose = "A sentence of prose. " * 20
    (tmp_path / "a.markdown").write_text(
        f"---\ntitle: Ants\ntags:\n  - small\n---\n{prose}One", newline="\r\n"
    )
    (tmp_path / "b.md").write_text(f"---\n{prose}\n---\nTwo")
    for name in ("c.rst", "d.docx"):
        (tmp_path / name).write_text(prose)
    found = articles(tmp_path).set_index("title").text
    assert found["a"] == f"{prose}One" and prose.strip() in found["b"] and len(found) == 2
    said = capsys.readouterr().err
    assert "c.rst" in said and "d.docx" in said


def test_a_table_with_no_titles_is_numbered_and_prose_may_span_lines(tmp_path):
    texts = ["Ants, bees.\nWasps, 1,000 of them. " * 20, "Cats " * 99]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "all.csv")
    assert sorted(articles(tmp_path / "all.csv").title) == ["Row 1", "Row 2"]


def test_short_repeated_and_trained_articles_are_left_out_and_named(tmp_path, capsys):
    rows = [
        ("Kept", "word " * 99),
        ("Kept", "word " * 99),
        ("Stub", "Brief."),
        ("El\xa0 Nin\u0303o", "sea " * 99),
    ]
    pd.DataFrame(rows, columns=["title", "text"]).to_csv(tmp_path / "all.csv")
    (tmp_path / "titles.txt").write_text("el niño\n", encoding="utf-8")
    assert list(articles(tmp_path / "all.csv", av=tmp_path).title) == ["Kept"]
    said = capsys.readouterr().err
    assert all(words in said for words in ["'Stub': too short", "'Kept': a repeat", "trained on"])


def test_two_articles_cannot_share_a_title(tmp_path):
    pd.DataFrame({"title": "Mercury", "text": ["planet " * 99, "metal " * 99]}).to_csv(tmp_path / "all.csv")
    with pytest.raises(InputError, match="'Mercury'"):
        articles(tmp_path / "all.csv")


def test_a_gold_file_may_have_been_through_a_spreadsheet(tmp_path):
    (tmp_path / "gold.csv").write_text("Explanation ID;Text;Gold\n12,0;One;Faithful\n7.0;Two;\n")
    assert read_gold(tmp_path / "gold.csv").to_numpy().tolist() == [
        ["12", "One", "faithful"],
        ["7", "Two", ""],
    ]


def test_markup_becomes_whole_sentences():
    markup = (
        "{{Infobox|size=9}}\n'''Tor''' ({{IPAc-en|t|ɔr}}; born 1901) is a [[hill|peak]]<ref>Smith 1999</ref> of {{convert|1,200|ft|m}}.{{cn}}"
        " It equals {{mystery|x}} exactly. It covers {{convert|2|-|3|e6acre}}.\n[[File:a.png|thumb|A [[view]]]]\n{|\n| 77\n|}\n==References==\n* Jones 2001"
    )
    assert (
        clean_prose(wiki_prose(markup))
        == "Tor (born 1901) is a peak of 1,200 ft. It covers 2 to 3 million acres."
    )


@pytest.mark.parametrize(
    "line",
    (Path(__file__).parent / "cases" / "wikitext.jsonl").read_bytes().splitlines(),
    ids=lambda line: json.loads(line)["kind"],
)
def test_odd_markup_is_cleaned_or_its_sentence_is_dropped(line):
    case = json.loads(line)
    if case["kind"] == "formulas in API extracts":
        assert clean_prose(f"It begins. {case['input']} It ends.\nNext.") == "It begins. It ends.\nNext."
    else:
        assert (
            clean_prose(wiki_prose(case["input"]) if case["form"] == "markup" else case["input"])
            in case["right"]
        )


def test_paragraphs_that_were_run_together_are_parted():
    assert (
        clean_prose("It ended.Rome fell in Italy.The end came.")
        == "It ended.\nRome fell in Italy.\nThe end came."
    )


def test_the_wikipedia_client_waits_continues_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("NLA_PAPER_CONTACT", "me@example.org")

    def page(**fields):
        return {"query": {"pages": {"1": {"title": "Sahara"} | fields}}}

    replies = [
        (429, {}),
        (200, {"error": {"code": "maxlag"}}),
        (200, page(revisions=[{"revid": 7}]) | {"continue": {"excontinue": 1}}),
        (200, page(extract="Sand.")),
        (200, {"query": {"pages": {"-1": {"title": "Nowhere", "missing": ""}}}}),
        (500, {}),
        (200, page(extract="Sand.", revisions=[{"revid": 7}])),
    ]
    titles = ["Sahara", "Nowhere", "Sahara Desert"]
    with serve(replies) as (url, requests):
        with pytest.raises(InputError, match="Sahara Desert"):
            fetch_articles(titles, url, tmp_path)
        assert fetch_articles(titles, url, tmp_path) == [{"title": "Sahara", "text": "Sand.", "revision": 7}]
    assert len(requests) == len(replies) and "excontinue=1" in requests[3]["path"]
    assert all("maxlag=5" in request["path"] for request in requests)
    assert requests[0]["headers"]["User-Agent"].startswith(
        f"nla_paper/{version('nla_paper')} (me@example.org;"
    )
    assert capsys.readouterr().err.count("asks us to wait") == 2
