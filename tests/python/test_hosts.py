"""Host matching, against the URL standard as Node has it."""

import json
import random
import shutil
import subprocess
import unicodedata

import pytest

import everbloom

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


def in_node(function, texts):
    program = f"""
        const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
        const answer = text => {{ try {{ return ({function})(text) }} catch {{ return "" }} }};
        console.log(JSON.stringify(texts.map(answer)));"""
    given = json.dumps(texts).encode()
    return json.loads(subprocess.check_output(["node", "-e", program], input=given))


def test_a_host_and_its_parents_match(seen):
    seen.add_many(map(everbloom.host_name, ["Ads.Example.", "faß.example", "😀ß.example"]))
    assert "https://cdn.Ads.example/x" not in seen
    blocked = ["https://cdn.Ads.example/x", b"bob@ads.example", "😀.faß.example"]
    blocked += ["ab--c。ads.example", "xn--zca1967w.example"]
    free = ["example", "https://good.example/ads.example", "😀.fass.example", ""]
    answers = [True] * len(blocked) + [False] * len(free)
    assert seen.check_hosts(iter(blocked + free)) == answers
    assert [seen.check_host(text) for text in blocked + free] == answers


def test_only_text_has_a_host(seen):
    for call in seen.check_host, everbloom.host_name, lambda text: seen.check_hosts(["a", text]):
        for text in ("https", "a.example"), 1, None:
            with pytest.raises(TypeError, match="str or bytes"):
                call(text)
    with pytest.raises(TypeError, match="list"):
        seen.check_hosts("a.example")
    with pytest.raises(everbloom.InvalidError, match="URL"):
        everbloom.host_name("https://a.example/")


def assert_names_agree(names, least):
    compared, differing = 0, []
    for name, theirs in zip(names, in_node('require("url").domainToASCII', names)):
        try:
            key = everbloom.host_name(theirs)
        except everbloom.InvalidError:  # Node refused it, or DNS would
            continue
        compared += 1
        if everbloom.host_name(name) != key:
            differing.append(name)
    assert not differing, ascii(differing[:30])
    assert compared >= least


@needs_node
def test_every_character_is_mapped_as_in_node():
    """U+1E9E has been ss and is now ß, so its result depends on Node's age."""
    known = [chr(point) for point in range(0x80, 0xE01F0) if point != 0x1E9E]
    known = [one for one in known if unicodedata.category(one) not in ("Cn", "Cs", "Co")]
    labels = [one if unicodedata.bidirectional(one) in ("R", "AL") else f"a{one}b" for one in known]
    assert_names_agree([f"{label}.example" for label in labels], 130_000)


@needs_node
def test_mixed_labels_are_converted_as_in_node():
    draw = random.Random(1)
    pieces = [*"aZ0-_.。．ßςΣüÜİıſ😀日本語한ﬁ①ᾷǅ", "--", "क्\u200d", "\u1112\u1161", "\u11ab"]
    pieces += ["\u0301", "\u0323", "\u0308", "\u0345", "\u00ad", "\ufe0f", "%41", "%C3%BC"]
    starts = ["".join(draw.choices(pieces, k=draw.randint(1, 14))) for _ in range(20000)]
    assert_names_agree([f"{start}.example" for start in starts], 10_000)


@needs_node
def test_the_host_that_a_browser_opens_is_blocked(store):
    draw = random.Random(2)
    starts = ["http://", "HTTPS://", "https:", "wss:/", "http:\\\\", " \x01ftp:///", "ht\ttp:/\n/"]
    pieces = ["ads.example", "good.example", "Bücher.example", "0x7f.1", "[::A]", "a", ".", "。"]
    pieces += [*"@@:/\\?# \t\n<>\"'[]", ":80", "%2e", "%40"]
    urls = [
        draw.choice(starts) + "".join(draw.choices(pieces, k=draw.randint(1, 6)))
        for _ in range(30000)
    ]
    by_host = {}
    for url, host in zip(urls, in_node("text => new URL(text).hostname", urls)):
        host = host.strip("[]").removesuffix(".")
        if host and not set(host) & set("\"'") and not host.endswith("."):  # DNS has no such name
            by_host.setdefault(host, []).append(url)
    assert sum(map(len, by_host.values())) > 4000
    with store.create("f", 10, 1e-9, kind="counting", sync_on_close=False) as listed:
        missed = []
        for host, its_urls in by_host.items():
            listed.add(host)
            missed += [url for url in its_urls if not listed.check_host(url)]
            listed.remove(host)
    assert not missed, missed[:30]
