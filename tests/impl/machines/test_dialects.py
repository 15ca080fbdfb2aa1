"""Labels that may list several letters, and the files that other programs write."""

import json
import shutil
import subprocess
from itertools import product

import numpy as np
import pytest

import neuralese
from neuralese import InputError, load_task
from neuralese.impl.machines.writing import task_dot

START = "__start0 -> p; q [shape=doublecircle]"


@pytest.fixture
def file(tmp_path):
    def write(text, name="task.dot"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def drawing(edges, head=START):
    """`edges` is such as "p q a,b  q p c": source, target and label."""
    triples = (edge.split(" ", 2) for edge in edges.split("  "))
    return (
        f"digraph {{ {head}; " + "".join(f'{s} -> {t} [label="{a}"];' for s, t, a in triples) + "}"
    )


def shown(machine, word):
    end = machine.run(machine.starts[:1], machine.encode(word)[None])
    return (*machine.classes, None)[machine.observe(end)[0]]


@pytest.mark.parametrize(
    ("edges", "alphabet"),
    [
        ("p q a,b  q p a  q q b", "a b"),
        ("p q a, b  p p c  q p a  q q b,c", "a b c"),
        (r"p q a\nb  q p a  q q b", "a b"),
        ("p q a | b  q p a  q q b", "a b"),
        ("p q a b  q p a  q q b", "a b"),
        ("p q (,)  q p (  q q )", "( )"),
        ("p q f(x,y)  q p g(x,y)", "f(x,y) g(x,y)"),
        ("p q f(x,y),g  q p g  q q f(x,y)", "f(x,y) g"),
        ("p q 0,0  p p 0,1  q q 1,0", "0,0 0,1 1,0"),
        ("p q a  p q b  p q a,b  q q a  q q b  q q a,b", "a a,b b"),
        ("p q SYN  p p ACK  p p SYN+ACK  q q ACK", "ACK SYN SYN+ACK"),
        ("p q ,  q p /", ", /"),
        ("p q GET/a  q p GET/a", "GET/a"),
        ("p q ε  q p ε", "ε"),
        ("p q 1  q p *  q p +", "1 * +"),
        (r"p q \rho  q p a\l", r"\rho a"),
    ],
)
def test_a_plain_label_is_decided(file, edges, alphabet):
    assert load_task(file(drawing(edges))).alphabet == tuple(alphabet.split())


@pytest.mark.parametrize("label", ["a,b", "a, b", "a;b", "a|b", r"a\nb"])
def test_an_ambiguous_label_is_refused_until_an_option_settles_it(file, label):
    path = file(drawing(f"p q {label}  q p {label}"))
    with pytest.raises(InputError, match="--labels whole or --labels split"):
        load_task(path)
    assert load_task(path, labels="split").alphabet == ("a", "b")
    assert load_task(path, labels="whole").letters == 1
    assert load_task(path, letters=["b", "a"]).alphabet == ("b", "a")


@pytest.mark.parametrize("label", ["a/x, b/x", r"a/x\nb/x", "a,b / x"])
def test_a_mealy_label_may_list_transitions(file, label):
    machine = load_task(file(drawing(f"p q {label}  q p a/y  q q b/x", "__start0 -> p")))
    assert [shown(machine, word) for word in ("a", "b", "ba", "bb")] == ["x", "x", "y", "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (drawing("p p a,b  p q a  q q a,b"), "--labels"),
        (drawing("p q a/0  q p a/1"), "slash"),
        (drawing("p q ε  q p a"), "reads no letter"),
        (drawing("p q a  p p b  q q Σ"), "stand for other letters"),
        (drawing("p q a  p p else  q q b"), "stand for other letters"),
        (drawing("p q 0  p p 1-9  q q 0-9"), "stand for other letters"),
        (drawing("p q a", f"{START}; edge [dir=back]"), "dir=back"),
        (drawing("p q a", "__start0 -> p; q [shape=box]"), "shape=doublecircle"),
        (drawing("p q a", f"{START}; 1a"), "reads as two"),
        ("graph { p -- q }", "undirected"),
        ("digraph " + "{" * 9999, "nested"),
        ('{"transitions": ' + "[" * 99_999, "nested"),
        ('{"alphabet": ["a"], "observations": [0], "starts": [0], "transitions": %s}'
         % ("[" * 900 + "]" * 900), "nested"),
        ("0 1 a\n1 0 <eps>\n1", "reads no letter"),
        ("0 1 1\n1 0 0\n1", "reads no letter"),
        ("0 1 a 0.5\n1 0 a\n1", "line 1 has the weight 0.5"),
        ("0 1 a 0.5\n1 0 a 0.25\n0\n1", "line 1 has the weight 0.5"),
        ("0 1 a\n1 2.5", "line 2 has the weight 2.5"),
        ("0 1 a x\n1 0 a y\n1", "not final"),
        ("0 1 a\n0 0 a\n1", "nondeterministic"),
        ("0 1 a\n--\n0 1 b", "second machine"),
        (drawing("p q ~a & b").replace("digraph", "digraph MONA_DFA"), "not MONA's"),
    ],
    ids=lambda value: value[:40],
)  # fmt: skip
def test_refusals_name_the_cause(file, text, message):
    with pytest.raises(InputError, match=message):
        load_task(file(text, "task.txt"))


@pytest.mark.parametrize(
    "marker",
    [
        "fake [style=invisible]; fake -> q [style=bold]",
        'i [shape=point]; i -> q [label="start"]',
        '"" [width=0]; "" -> q',
        "start -> q",
    ],
)
def test_ways_of_marking_the_start(file, marker):
    machine = load_task(file(drawing("p q a  q p a", f"p [peripheries=2]; {marker}")))
    assert (machine.state_names, machine.starts.tolist()) == (("p", "q"), [1])


def test_start_names_a_state_as_the_file_does(file):
    path = file(drawing("7 0 a/x  0 7 a/y  0 0 b/x", '7 [label="s7"]'))
    with pytest.raises(InputError, match=r"--start.*7, 0"):
        load_task(path)
    assert [shown(load_task(path, start=s), "a") for s in ("7", "s7", "0", 0)] == [*"xxyx"]
    with pytest.raises(InputError, match="no state 1; it has 7, 0"):
        load_task(path, start="1")
    assert load_task(path, start="0").missing_transitions == 1
    assert load_task("d4", start="3").starts.tolist() == [3]


def test_braces_in_an_output_are_kept(file):
    head = '__start0 -> p; p [label="p|{1}"]; q [label="q|{1"]; r [label="{ r | {2} }"]'
    assert load_task(file(drawing("p q a", head))).classes == ("{1", "{1}", "{2}")


def test_automata_lib_joins_its_letters_with_commas(file):
    head = 'm [shape=point, label="", tooltip="."]; m -> p; q [shape=doublecircle]'
    assert load_task(file(drawing("p q ,,a  q p ,  q q a", head))).alphabet == (",", "a")


def test_mona_columns_are_patterns_of_bits(file):
    edges = r"p q X\nX  q q 0 1\nX,1  q r 1\n0"
    text = drawing(edges, f"p [shape=box]; {START}").replace("digraph", "digraph MONA_DFA")
    machine = load_task(file(text))
    assert shown(machine, []) is None
    answers = {letter: shown(machine, ["00", letter]) for letter in machine.alphabet}
    assert answers == {"00": "accept", "01": "accept", "10": "reject", "11": "accept"}


@pytest.mark.skipif(not shutil.which("mona"), reason="needs MONA")
def test_what_mona_draws(file):
    drawn = subprocess.check_output(["mona", "-gw", file("var2 P, Q; P sub Q;", "f.mona")])
    machine = load_task(file(drawn.decode()), start="1")
    for word in product(machine.alphabet, repeat=3):
        assert (shown(machine, word) == "accept") == ("10" not in word)


@pytest.mark.parametrize("rest", ["", " {2}", " 0", " {2} 0"])
def test_the_att_format_starts_at_its_first_line(file, rest):
    arcs = [("{0}\t{1} {2}" + rest).format(*fields) for fields in ("50a", "55b", "05a")]
    machine = load_task(file("\r\n".join([*arcs, "", "0", "5 Infinity"]), "m.att"))
    assert [shown(machine, w) for w in ("", "a", "ba", "ab")] == [
        "reject",
        "accept",
        "accept",
        None,
    ]


@pytest.mark.skipif(not shutil.which("fstdraw"), reason="needs OpenFst")
@pytest.mark.parametrize("tool", ["fstprint", "fstdraw"])
@pytest.mark.parametrize("flag", ["", "--acceptor", "--show_weight_one", "mealy"])
def test_what_openfst_prints_and_draws(file, tool, flag):
    targets, mealy = np.random.default_rng(0).integers(6, size=(6, 2)), flag == "mealy"
    outputs = {(s, a): "ab"[(s + a) % 2 if mealy else a] for s in range(6) for a in range(2)}
    lines = [f"{s} {targets[s, a]} {'ab'[a]} {out}" for (s, a), out in reversed(outputs.items())]
    finals = range(0, 6, 1 if mealy else 2)
    symbols = file("<eps> 0\na 1\nb 2\n", "symbols")
    compiled = subprocess.check_output(
        [
            "fstcompile",
            *(f"--{s}symbols={symbols}" for s in "io"),
            "--keep_isymbols",
            "--keep_osymbols",
        ],
        input="\n".join([*lines, *map(str, finals), ""]).encode(),
    )
    text = subprocess.check_output([tool, *[flag] * flag.startswith("-")], input=compiled)
    machine = load_task(file(text.decode(), "m.txt"))
    for word in product(range(2), repeat=5):
        state = 5
        for letter in word:
            state, output = targets[state, letter], outputs[state, letter]
        expected = output if mealy else ("reject", "accept")[int(state in finals)]
        assert shown(machine, ["ab"[letter] for letter in word]) == expected


@pytest.mark.parametrize("name", ["d4", "tomita-3", "modular-arithmetic-3", "flip-flop-language"])
def test_a_written_drawing_reads_back_whole(file, name):
    machine = load_task(name)
    letters, classes = machine.alphabet[::-1], ("{a|b}", *machine.classes[::-1], "label")
    machine = machine.reordered(letters=letters, classes=classes)
    again = load_task(file(task_dot(machine)))
    assert (again.digest, again.classes) == (machine.digest, machine.classes)


def test_minimize_keeps_names_and_counts_what_is_missing(file, tmp_path):
    result = neuralese.minimize(file(drawing("p q a  q q b")), out=tmp_path / "out.json")
    assert (result.missing_transitions, result.state_names) == (2, ("p", "q"))
    assert json.loads((tmp_path / "out.json").read_text()) == result.quotient
    assert load_task(tmp_path / "out.json", start="q").starts.tolist() == [1]


def test_a_full_disk_leaves_no_torn_file(tmp_path, monkeypatch):
    def half(path, data):
        with path.open("wb") as stream:
            stream.write(data[:5])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(tmp_path), "write_bytes", half)
    with pytest.raises((OSError, InputError), match="No space"):
        neuralese.minimize("parity", out=tmp_path / "out.json")
    assert not list(tmp_path.iterdir())


def test_checkpoints_take_a_start_that_the_file_does_not_mark(file):
    path = file(drawing("p q a  q p a  q q b", "q [shape=doublecircle]"))
    saved = neuralese.checkpoint_save(task=path, start="q", word=["a"])
    resumed = neuralese.checkpoint_resume(saved.checkpoint, task=path, start="q", word=["a"])
    assert (resumed.answer, resumed.missing_transitions) == ("accept", 1)
